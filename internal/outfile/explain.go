package outfile

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

var explanations = map[unix.Errno]string{
	unix.ENOENT:       "its folder does not exist: create it, or choose another path",
	unix.ENOTDIR:      "a part of the path is not a folder: choose another path",
	unix.EISDIR:       "it is a folder: name a file in it",
	unix.EACCES:       "permission denied: choose a path that you can write",
	unix.EPERM:        "permission denied: choose a path that you can write",
	unix.EROFS:        "the file system is read-only: choose a path on another",
	unix.ENOSPC:       "the disk is full: free some space, or choose a path on another disk",
	unix.EDQUOT:       "the disk quota is used up: free some space, or choose a path on another disk",
	unix.ELOOP:        "its symbolic links form a loop: choose another path",
	unix.EMFILE:       "too many files are open: raise ulimit -n, or export fewer ranks at a time",
	unix.ENAMETOOLONG: "the name is too long: choose a shorter one",
}

// A writeError words a system error for the user, and still matches it in errors.Is.
type writeError struct {
	path  string
	errno unix.Errno
}

func (e *writeError) Unwrap() error { return e.errno }

func (e *writeError) Error() string {
	why, ok := explanations[e.errno]
	if !ok {
		why = e.errno.Error()
	}
	return "cannot write " + e.path + ": " + why
}

func explain(path string, err error) error {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return &writeError{path, errno}
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}
