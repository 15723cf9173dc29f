// Package outfile writes files on behalf of a user, often as root: whole or not at all, owned by
// that user, and never through a symbolic link that someone else planted.
package outfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// A File is an output that is being written. It must be ended by Commit or Abort; an Abort after a
// Commit does nothing, so it can be deferred. It is not safe for concurrent use.
type File struct {
	path string
	file *os.File
	// place is nil for a stream, which is written to directly.
	place *place
	// temporary is the file's name in place.dir until it is published, unless it is unnamed.
	temporary string
	unnamed   bool
	failure   error
	ended     bool
}

// Create starts the file at path, and fails at once if it cannot be written. An existing file stays
// as it is until Publish or Commit. The path "-" is standard output. A character device or a FIFO
// is written to directly, and for a FIFO Create waits for a reader.
func Create(path string) (*File, error) {
	switch path {
	case "-", "/dev/stdout":
		return &File{path: "standard output", file: os.Stdout}, nil
	case "/dev/stderr":
		return &File{path: "standard error", file: os.Stderr}, nil
	case "":
		return nil, errors.New("the output's path is empty: name a file, or - for standard output")
	}
	p, err := resolve(path)
	if err != nil {
		return nil, explain(path, err)
	}
	f := &File{path: path}
	if p.existing == nil || fileType(p.existing) == unix.S_IFREG {
		err = f.createTemporary(p)
	} else {
		f.file, err = openStream(p)
	}
	if f.place == nil {
		p.close()
	}
	if err != nil {
		f.Abort()
		return nil, explain(path, err)
	}
	return f, nil
}

func (f *File) createTemporary(p *place) error {
	mode := uint32(0o666)
	if p.existing != nil {
		// A rename would replace even a file that its owner made read-only.
		if err := unix.Faccessat(p.dir, p.name, unix.W_OK, 0); err != nil {
			return err
		}
		mode &= uint32(p.existing.Mode) //nolint:unconvert,nolintlint // Mode has 16 bits on macOS.
	}
	// A file with no name leaves nothing behind even if gtrace is killed. Not every file system has them.
	fd, err := createUnnamed(p.dir, mode)
	if f.unnamed = err == nil; !f.unnamed {
		name := temporaryName()
		if fd, err = openat(p.dir, name, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL, mode); err != nil {
			return err
		}
		f.temporary = name
	}
	f.file, f.place = os.NewFile(uintptr(fd), f.path), p
	return giveToOwner(f.file)
}

func temporaryName() string { return ".gtrace-" + rand.Text()[:12] + ".tmp" }

// Name returns the file's name for messages.
func (f *File) Name() string { return f.path }

// IsStream reports whether f is standard output, a device or a FIFO, and so cannot be read back.
func (f *File) IsStream() bool { return f.place == nil }

// Write appends to the file. After an error, every later Write and Commit fails.
func (f *File) Write(b []byte) (int, error) {
	if f.failure != nil {
		return 0, f.failure
	}
	n, err := f.file.Write(b)
	if err != nil {
		f.failure = explain(f.path, err)
	}
	return n, f.failure
}

// ReadAt reads back what was written, unless f is a stream. It may run alongside Write.
func (f *File) ReadAt(b []byte, offset int64) (int, error) {
	if f.IsStream() {
		return 0, fmt.Errorf("cannot read back %s: it is not a regular file", f.path)
	}
	return f.file.ReadAt(b, offset)
}

// Publish gives the file its name now, in place of any existing file, and leaves it open.
// From then on it stays, whatever happens.
func (f *File) Publish() error {
	if f.ended {
		return explain(f.path, os.ErrClosed)
	}
	// A link cannot replace a file, so it goes by way of a temporary name.
	if f.unnamed {
		name := temporaryName()
		if err := linkUnnamed(f.file, f.place.dir, name); err != nil {
			return explain(f.path, err)
		}
		f.temporary, f.unnamed = name, false
	}
	if f.temporary == "" {
		return nil
	}
	if err := unix.Renameat(f.place.dir, f.temporary, f.place.dir, f.place.name); err != nil {
		return explain(f.path, err)
	}
	f.temporary = ""
	return nil
}

// Commit makes the whole file appear under its name, and closes it. If it fails, it aborts.
func (f *File) Commit() error {
	defer f.Abort()
	if err := f.flush(); err != nil {
		return err
	}
	return f.Publish()
}

// flush fails unless all that was written has been stored.
func (f *File) flush() error {
	if f.failure != nil {
		return f.failure
	}
	if !f.IsStream() {
		// A network file system may report a full disk only now. Some others cannot sync at all.
		err := f.file.Sync()
		if err != nil && !errors.Is(err, unix.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
			return explain(f.path, err)
		}
	}
	return nil
}

// Abort closes the file, and removes it unless it was published.
func (f *File) Abort() {
	if f.ended {
		return
	}
	f.ended = true
	if f.file != nil && f.file != os.Stdout && f.file != os.Stderr {
		_ = f.file.Close()
	}
	if f.temporary != "" {
		_ = unix.Unlinkat(f.place.dir, f.temporary, 0)
	}
	if f.place != nil {
		f.place.close()
	}
}

// Scratch returns a private file in dir that has no name, and so is gone once it is closed.
// An empty dir means the system's folder for temporary files.
func Scratch(dir string) (*os.File, error) {
	if dir == "" {
		dir = os.TempDir()
	}
	f, err := os.CreateTemp(dir, ".gtrace-*.tmp")
	if err == nil {
		if err = os.Remove(f.Name()); err == nil {
			return f, nil
		}
		_ = f.Close()
	}
	return nil, explain("a temporary file in "+dir, err)
}
