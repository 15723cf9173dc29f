//go:build linux

package python

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/cpython"
	"github.com/gtrace/gtrace/probes/internal/pygc"
	"github.com/gtrace/gtrace/probes/internal/space"
)

// A found is an interpreter and the module that holds it, whose file stays open until release is called.
type found struct {
	*cpython.Interpreter
	module  space.Module
	release func()
}

var errNoPython = errors.New("the process has no Python")

func find(addresses *space.Space) (found, error) { return findThrough(addresses, addresses) }

// Open returns a process's interpreter, which reads it through memory. It returns nil and no error for a
// process that runs no Python.
func Open(addresses *space.Space, memory io.ReaderAt) (*cpython.Interpreter, error) {
	python, err := findThrough(addresses, memory)
	if errors.Is(err, errNoPython) || errors.Is(err, cpython.ErrNotStarted) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	python.release()
	return python.Interpreter, nil
}

// findThrough looks in the program itself, which is mapped first, and in any libpython.
func findThrough(addresses *space.Space, memory io.ReaderAt) (found, error) {
	modules, release := addresses.Modules()
	defer release()
	failure := errNoPython
	for i, module := range modules {
		if i > 0 && !strings.Contains(module.Mapping.Name(), "python") || strings.Contains(module.Mapping.Name(), ".cpython-") {
			continue
		}
		loaded, err := module.Load()
		if err != nil {
			continue // the survey reports it
		}
		if _, ok := loaded.Variable(cpython.RuntimeSymbol); !ok {
			continue
		}
		interpreter, err := cpython.Open(memory, loaded)
		if err != nil {
			failure = err
			continue
		}
		if module, release, ok := addresses.ModuleAt(module.Mapping.Start); ok {
			return found{interpreter, module, release}, nil
		}
	}
	return found{}, failure
}

func unknownPython(err error) record.NoteInfo {
	return record.NoteInfo{
		Code:    "unknown_python",
		Message: fmt.Sprintf("calls have no Python stacks: %v", err),
		Cure:    "use a usual build of CPython 3.9 to 3.14",
	}
}

// Check says what a trace would see of a process's Python, if it has one, and what not.
func Check(addresses *space.Space) (line string, notes []record.NoteInfo) {
	python, err := find(addresses)
	switch {
	case errors.Is(err, errNoPython):
		return "", nil
	case errors.Is(err, cpython.ErrNotStarted):
		return "no thread has a frame that gtrace can read; it looks again while it traces", nil
	case err != nil:
		return "", []record.NoteInfo{unknownPython(err)}
	}
	defer python.release()
	probes, notes := pygc.Probes(python.module, python.Interpreter)
	if len(probes) == 0 {
		return python.Version + ": stacks and the DataLoader", notes
	}
	return python.Version + ": stacks, garbage collections and the DataLoader", notes
}
