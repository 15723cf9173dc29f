package outfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A Folder is an output of several files, none of which replaces one that is there. It must be
// ended by Close. It is not safe for concurrent use.
type Folder struct {
	path string
	dir  *os.File
	// made is where the folder was created, or nil if it existed.
	made  *place
	files map[*Member]struct{}
	// maker is the user to whom a new file in it comes to belong.
	maker uint32
}

// OpenFolder creates the folder at path unless it exists, and fails at once if it cannot be written.
func OpenFolder(path string) (*Folder, error) {
	f := &Folder{path: path, files: map[*Member]struct{}{}}
	if err := f.open(); err != nil {
		f.Close()
		return nil, explain(path, err)
	}
	trial, err := f.Create()
	if err != nil {
		f.Close()
		return nil, err
	}
	var stat unix.Stat_t
	if unix.Fstat(int(trial.file.file.Fd()), &stat) == nil {
		f.maker = stat.Uid
	}
	trial.Abort()
	return f, nil
}

func (f *Folder) open() error {
	p, err := resolve(f.path + "/.")
	if errors.Is(err, unix.ENOENT) {
		p, err = f.make()
	} else if err == nil {
		defer p.close()
	}
	if err != nil {
		return err
	}
	fd, err := openat(p.dir, p.name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	if f.dir = os.NewFile(uintptr(fd), f.path); f.made == nil {
		return nil
	}
	// Another folder may have been moved to the name since, and must not be given away.
	if names, err := f.Names(); err != nil || len(names) > 0 {
		return err
	}
	return giveToOwner(f.dir)
}

func (f *Folder) make() (*place, error) {
	p, err := resolve(strings.TrimRight(f.path, "/"))
	if err != nil {
		return nil, err
	}
	if err := unix.Mkdirat(p.dir, p.name, 0o777); err != nil {
		p.close()
		return nil, err
	}
	f.made = p
	return p, nil
}

// Names lists what the folder holds, sorted.
func (f *Folder) Names() ([]string, error) {
	fd, err := openat(int(f.dir.Fd()), ".", unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, explain(f.path, err)
	}
	dir := os.NewFile(uintptr(fd), f.path)
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	if err != nil {
		return nil, explain(f.path, err)
	}
	slices.Sort(names)
	return names, nil
}

// Close aborts the files that were not committed, and removes the folder if it is new and empty.
func (f *Folder) Close() {
	for m := range f.files {
		m.Abort()
	}
	if f.dir != nil {
		_ = f.dir.Close()
	}
	if f.made != nil {
		_ = unix.Unlinkat(f.made.dir, f.made.name, unix.AT_REMOVEDIR) // fails unless it is empty
		f.made.close()
	}
	f.dir, f.made = nil, nil
}

// A Member is a file of a Folder, which is named when it is complete.
type Member struct {
	file   File
	folder *Folder
}

// Create starts a file.
func (f *Folder) Create() (*Member, error) {
	m := &Member{File{path: f.path}, f}
	f.files[m] = struct{}{}
	if err := m.file.createTemporary(&place{dir: int(f.dir.Fd()), shared: true}); err != nil {
		m.Abort()
		return nil, explain(f.path, err)
	}
	return m, nil
}

// Write appends to the file. After an error, every later Write and CommitAs fails.
func (m *Member) Write(b []byte) (int, error) { return m.file.Write(b) }

// ReadAt reads back what was written.
func (m *Member) ReadAt(b []byte, offset int64) (int, error) { return m.file.ReadAt(b, offset) }

// CommitAs makes the whole file appear under a name that nothing has, and closes it.
func (m *Member) CommitAs(name string) error {
	defer m.Abort()
	f := &m.file
	f.path, f.place.name = filepath.Join(f.path, name), name
	if err := f.flush(); err != nil {
		return err
	}
	switch err := f.publishExclusively(); {
	case errors.Is(err, unix.EEXIST):
		return fmt.Errorf("cannot write %s: something else has written it meanwhile: choose another folder", f.path)
	case err != nil:
		return explain(f.path, err)
	}
	return nil
}

// Abort closes the file, and removes it unless it was committed.
func (m *Member) Abort() {
	m.file.Abort()
	delete(m.folder.files, m)
}
