package outfile

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

func createUnnamed(dir int, mode uint32) (int, error) {
	// Without /proc the file could never be given a name.
	if _, err := os.Stat("/proc/self/fd"); err != nil {
		return -1, err
	}
	return unix.Openat(dir, ".", unix.O_RDWR|unix.O_TMPFILE|unix.O_CLOEXEC, mode)
}

func linkUnnamed(file *os.File, dir int, name string) error {
	return unix.Linkat(unix.AT_FDCWD, fmt.Sprintf("/proc/self/fd/%d", file.Fd()), dir, name, unix.AT_SYMLINK_FOLLOW)
}
