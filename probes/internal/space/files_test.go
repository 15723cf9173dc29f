//go:build linux

package space

import (
	"os"
	"path/filepath"
	"testing"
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
