//go:build linux

package cpython

import (
	"errors"
	"fmt"
)

// ErrNotStarted says that no thread has frames on which to prove a layout. A later Open may succeed.
var ErrNotStarted = errors.New("the interpreter runs no Python code yet")

// An Interpreter is the main interpreter of a process. It is safe for concurrent use.
type Interpreter struct {
	Version string // such as "3.12.4"
	Minor   int
	Layout  Layout
	// Runtime is the address of _PyRuntime.
	Runtime uint64
	// MainThread is the main thread's PyThreadState, or 0 if it had none at Open.
	MainThread uint64

	memory   memory
	at       offsets
	symbols  symbols
	state    uint64
	codeType uint64
	sources  *sources
}

// symbols are addresses in the process.
type symbols struct{ runtime, str, bytes uint64 }

func (v version) unknown(why error) error {
	return fmt.Errorf("this CPython %s %w; gtrace reads the usual builds of 3.%d to 3.%d on x86-64",
		v.text, why, oldestMinor, newestMinor)
}

func open(m memory, v version, found symbols) (*Interpreter, error) {
	at, known := tables[v.minor]
	if v.major != 3 || !known || !v.settled {
		return nil, v.unknown(errors.New("is an unknown version"))
	}
	if _, describesItself := debugSections[v.minor]; describesItself {
		described, ok := m.read(found.runtime, debugSize)
		if !ok {
			return nil, ErrNotStarted
		}
		if err := at.applyDebugOffsets(described, v.minor); err != nil {
			return nil, v.unknown(err)
		}
	}
	i := &Interpreter{Version: v.text, Minor: v.minor, Runtime: found.runtime, memory: m, at: at, symbols: found, sources: newSources()}
	switch err := i.prove(); {
	case errors.Is(err, ErrNotStarted):
		return nil, err
	case err != nil:
		return nil, v.unknown(err)
	}
	i.Layout = i.at.Layout
	return i, nil
}
