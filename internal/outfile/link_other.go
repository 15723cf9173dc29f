//go:build !linux

package outfile

import (
	"errors"

	"golang.org/x/sys/unix"
)

const searchOnly = unix.O_RDONLY

// readLink looks at the link before and after it reads it, since it cannot be held open. A link
// that was swapped out and back in between has a new change time.
func readLink(dir int, name string) (target string, owner uint32, err error) {
	var before, after unix.Stat_t
	if err := unix.Fstatat(dir, name, &before, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return "", 0, err
	}
	buf := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(dir, name, buf)
	if err != nil {
		return "", 0, err
	}
	if err := unix.Fstatat(dir, name, &after, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return "", 0, err
	}
	if before.Ino != after.Ino || before.Ctim != after.Ctim {
		return "", 0, errors.New("a symbolic link in the path is being changed: choose another path")
	}
	return string(buf[:n]), after.Uid, nil
}

func holdsKernelLinks(int) bool { return false }
