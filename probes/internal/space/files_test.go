//go:build linux

package space

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gtrace/gtrace/probes/internal/library"
)

func TestAFailedReadIsTriedAgainAndAGoodOneIsNot(t *testing.T) {
	path, shared := filepath.Join(t.TempDir(), "library"), new(contents)
	read := func(mode int) error {
		opened, err := os.OpenFile(path, mode|os.O_CREATE, 0o600)
		if err != nil {
			t.Fatal(err)
		}
		defer opened.Close()
		_, err = (&File{OS: opened, contents: shared}).Libraries()
		return err
	}
	if read(os.O_WRONLY) == nil {
		t.Fatal("a file that is open only for writing was read")
	}
	if err := read(os.O_RDONLY); err != nil {
		t.Errorf("the failure was remembered: %v", err)
	}
	if err := read(os.O_WRONLY); err != nil {
		t.Errorf("the file was read again: %v", err)
	}
}

func TestOnlyTheLatestLibrariesOfEndedJobsAreRemembered(t *testing.T) {
	files := NewFiles()
	visit := func(inode int, libraries ...*library.Library) identity {
		id := identity{inode: uint64(inode)}
		file := &File{identity: id, contents: files.contentsOf(id), users: 1}
		file.contents.libraries = libraries
		files.release(file)
		return id
	}
	plain, last := visit(0), identity{}
	for i := range 3 * maxIdle {
		last = visit(1+i, new(library.Library))
	}
	if len(files.contents) != maxIdle+1 || files.contents[plain] == nil || files.contents[last] == nil {
		t.Errorf("%d files are remembered, want the one with no library and the latest %d", len(files.contents), maxIdle)
	}
}
