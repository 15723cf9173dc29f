//go:build linux

package space

import (
	"debug/elf"
	"errors"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/gtrace/gtrace/probes/internal/elffile"
	"github.com/gtrace/gtrace/probes/internal/library"
)

const (
	// maxRemembered bounds the files whose contents are remembered after their processes have gone.
	maxRemembered = 8192
	// maxIdle bounds those among them that have GPU libraries, which take far more room. Each container
	// may bring files of its own.
	maxIdle = 32
)

// Files shares open files and what is known of them among processes. It is safe for concurrent use.
type Files struct {
	mutex    sync.Mutex
	open     map[identity]*File
	contents map[identity]*contents
	// idle are the files with GPU libraries that no one has open, the latest last.
	idle []identity
}

// NewFiles returns an empty set.
func NewFiles() *Files {
	return &Files{open: map[identity]*File{}, contents: map[identity]*contents{}}
}

// contents are read once, by whoever asks first.
type contents struct {
	mutex     sync.Mutex
	known     bool
	libraries []*library.Library
	err       error
}

// A File is a mapped file. It is kept open, so that its addresses can be named even after the
// process has ended.
type File struct {
	OS       *os.File
	identity identity
	users    int
	contents *contents

	functions, variables index
}

// Libraries returns the GPU libraries in the file, or why it cannot be read.
func (f *File) Libraries() ([]*library.Library, error) {
	c := f.contents
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !c.known {
		if c.libraries, c.err = library.Recognise(f.OS); errors.Is(c.err, elffile.ErrForeign) {
			c.err = nil
		}
		// A damaged file stays so, but a file server that failed a read may be back for the next job.
		c.known = !errors.As(c.err, new(syscall.Errno))
	}
	return c.libraries, c.err
}

// An index is read when it is first asked for.
type index struct {
	once    sync.Once
	elf     *elffile.File
	symbols *elffile.Index
}

// symbolAt returns the function or the variable that holds an offset, and the offset's address in the file.
func (f *File) symbolAt(offset uint64, isCode bool) (name string, address uint64, startsSymbol bool) {
	x, of, addressOf := &f.functions, elf.STT_FUNC, (*elffile.File).Address
	if !isCode {
		x, of, addressOf = &f.variables, elf.STT_OBJECT, (*elffile.File).VariableAddress
	}
	x.once.Do(func() {
		// A file that cannot be read has no names, which Libraries reports.
		if x.elf, _ = elffile.New(f.OS); x.elf != nil {
			x.symbols, _ = x.elf.Index(of)
		}
	})
	if x.symbols == nil {
		return "", offset, false
	}
	address, ok := addressOf(x.elf, offset)
	if !ok {
		return "", offset, false
	}
	name, start := x.symbols.Lookup(address)
	return name, address, name != "" && start == address
}

func (fs *Files) acquire(m Mapping) (*File, error) {
	opened, err := m.Open()
	if err != nil {
		return nil, err
	}
	id, err := identify(opened.Stat())
	if err != nil {
		opened.Close()
		return nil, err
	}
	fs.mutex.Lock()
	defer fs.mutex.Unlock()
	file := fs.open[id]
	if file != nil {
		opened.Close()
	} else {
		file = &File{OS: opened, identity: id, contents: fs.contentsOf(id)}
		fs.open[id] = file
		fs.idle = slices.DeleteFunc(fs.idle, func(other identity) bool { return other == id })
	}
	file.users++
	return file, nil
}

func (fs *Files) contentsOf(id identity) *contents {
	if fs.contents[id] == nil {
		if len(fs.contents) >= maxRemembered {
			clear(fs.contents)
		}
		fs.contents[id] = new(contents)
	}
	return fs.contents[id]
}

func (fs *Files) retain(file *File) {
	fs.mutex.Lock()
	defer fs.mutex.Unlock()
	file.users++
}

func (fs *Files) release(file *File) {
	fs.mutex.Lock()
	defer fs.mutex.Unlock()
	if file.users--; file.users > 0 {
		return
	}
	delete(fs.open, file.identity)
	file.OS.Close()
	// With no user, no one is reading its contents.
	if len(file.contents.libraries) > 0 {
		fs.idle = append(fs.idle, file.identity)
	}
	if len(fs.idle) > maxIdle {
		delete(fs.contents, fs.idle[0])
		fs.idle = fs.idle[1:]
	}
}
