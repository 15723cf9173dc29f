//go:build linux

package cpython

import (
	"errors"
	"io"
	"runtime"

	"github.com/gtrace/gtrace/probes/internal/space"
)

// RuntimeSymbol is a variable of the module that holds the interpreter: the program, or libpython.
const RuntimeSymbol = "_PyRuntime"

// debugSymbol is a function that only a debug build has.
const debugSymbol = "_Py_NegativeRefcount"

// Open finds the layout of the interpreter in a module, and proves it on the process's threads and
// frames. An error other than ErrNotStarted is final, and tells a user which interpreter is unknown.
func Open(process io.ReaderAt, module space.Loaded) (*Interpreter, error) {
	variable := func(name string) uint64 {
		if address, ok := module.Variable(name); ok {
			return address + module.Bias
		}
		return 0
	}
	m := memory{process}
	found := symbols{runtime: variable(RuntimeSymbol), str: variable("PyUnicode_Type"), bytes: variable("PyBytes_Type")}
	if found.runtime == 0 {
		return nil, errors.New("this Python does not export " + RuntimeSymbol)
	}
	var v version
	if address := variable("Py_Version"); address != 0 {
		v = unpackVersion(m.pointer(address, 0))
	} else {
		v, _ = findBanner(m, module.Variables())
	}
	if v.major == 0 {
		return nil, ErrNotStarted
	}
	if runtime.GOARCH != "amd64" {
		return nil, v.unknown(errors.New("runs on " + runtime.GOARCH))
	}
	if functions, _ := module.Find(map[string]bool{debugSymbol: true}); len(functions[debugSymbol]) > 0 {
		return nil, v.unknown(errors.New("is a debug build"))
	}
	return open(m, v, found)
}
