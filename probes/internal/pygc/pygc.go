//go:build linux

// Package pygc says where to probe CPython's garbage collector.
//
// It uses no return probe: a finalizer may switch to another greenlet's stack, after which the kernel
// can forget the return address that it has taken, and kill the job. Nor does it use the USDT notes of
// some builds, which fire only once a counter in the job's memory has been raised.
package pygc

import (
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/cpython"
	"github.com/gtrace/gtrace/probes/internal/elffile"
	"github.com/gtrace/gtrace/probes/internal/library"
	"github.com/gtrace/gtrace/probes/internal/space"
)

// Probes returns the probes for the module that holds an interpreter, or says why there are none. The
// caller must not change them. It is safe for concurrent use.
func Probes(module space.Module, interpreter *cpython.Interpreter) ([]library.Probe, []record.NoteInfo) {
	probes, err := searches.once(module.OS, func() ([]library.Probe, error) { return place(module.OS, interpreter.Minor) })
	if err != nil {
		return nil, []record.NoteInfo{{
			Code:    "python_gc_unseen",
			Message: fmt.Sprintf("the garbage collections of %s are not traced: %v", module.Mapping.Name(), err),
			Cure:    "use a release build of CPython for x86-64, such as conda-forge's or Debian's",
		}}
	}
	return probes, nil
}

func place(osFile *os.File, minor int) ([]library.Probe, error) {
	layout, known := layouts[minor]
	if !known {
		return nil, fmt.Errorf("the collector of Python 3.%d is unknown", minor)
	}
	file, err := elffile.New(osFile)
	if err != nil {
		return nil, err
	}
	collectors, err := findCollectors(file)
	if err != nil {
		return nil, err
	}
	var probes []library.Probe
	for _, c := range collectors {
		p, err := library.NewProbe(file, c.Function, layout.call())
		if err != nil {
			return nil, err
		}
		for _, exit := range c.exits {
			offset, ok := file.Offset(exit)
			if !ok {
				return nil, fmt.Errorf("address %#x is in no code segment", exit)
			}
			p.Exits = append(p.Exits, offset)
		}
		probes = append(probes, p)
	}
	return probes, nil
}

// searches remembers each file's result, since all ranks and their workers share an interpreter.
var searches = cache{results: map[fileVersion]search{}}

type search = func() ([]library.Probe, error)

type cache struct {
	mutex   sync.Mutex
	results map[fileVersion]search
}

type fileVersion struct {
	device, inode uint64
	size          int64
	changed       unix.Timespec
}

func (c *cache) once(file *os.File, run search) ([]library.Probe, error) {
	const maxFiles = 256
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return nil, err
	}
	version := fileVersion{stat.Dev, stat.Ino, stat.Size, stat.Ctim}
	c.mutex.Lock()
	result := c.results[version]
	if result == nil {
		if len(c.results) >= maxFiles {
			clear(c.results)
		}
		result = sync.OnceValues(run)
		c.results[version] = result
	}
	c.mutex.Unlock()
	return result()
}
