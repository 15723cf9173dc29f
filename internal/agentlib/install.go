package agentlib

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"unicode"
)

// Install writes the library into a folder, which it creates, and returns the library's absolute
// path. A job that has loaded an earlier file from there keeps that one.
func Install(dir string) (path string, err error) {
	if len(image) == 0 {
		return "", fmt.Errorf("there is no agent for %s: use gtrace for amd64 or arm64", runtime.GOARCH)
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	// The loader splits at spaces and colons, and expands words such as $LIB.
	if i := strings.IndexFunc(dir, func(r rune) bool { return unicode.IsSpace(r) || r == ':' || r == '$' }); i >= 0 {
		return "", fmt.Errorf("LD_PRELOAD cannot name a file in %q: choose a folder with no space, colon or $ in its path", dir)
	}
	if forbidsCode(nearestExisting(dir)) {
		return "", fmt.Errorf("no library can be loaded from %s, which is mounted noexec: choose a folder on another file system", dir)
	}
	path = filepath.Join(dir, Name)
	if err = makeFolder(dir); err == nil && !isCurrent(path) {
		err = replace(path)
	}
	if err != nil {
		for errors.Unwrap(err) != nil {
			err = errors.Unwrap(err)
		}
		return "", fmt.Errorf("cannot write %s: %w: choose a folder that you can write", path, err)
	}
	return path, nil
}

func nearestExisting(path string) string {
	for {
		if _, err := os.Stat(path); err == nil || path == filepath.Dir(path) {
			return path
		}
		path = filepath.Dir(path)
	}
}

// makeFolder lets every user into the folders that it creates, whatever the umask.
func makeFolder(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeFolder(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); errors.Is(err, fs.ErrExist) {
		return nil // the ranks of a job may all install at once
	} else if err != nil {
		return err
	}
	return os.Chmod(dir, 0o755)
}

// isCurrent spares a file that need not be replaced: over NFS, jobs on other machines would lose it.
func isCurrent(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Mode().Perm()&0o466 != 0o444 || info.Size() != int64(len(image)) {
		return false
	}
	content, err := os.ReadFile(path)
	return err == nil && bytes.Equal(content, image)
}

func replace(path string) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+Name+"-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if _, err := file.Write(image); err != nil {
		return err
	}
	if err := file.Chmod(0o644); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
