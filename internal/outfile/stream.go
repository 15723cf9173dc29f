package outfile

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// openStream opens something that exists and must not be replaced.
func openStream(p *place) (*os.File, error) {
	flags := unix.O_WRONLY | unix.O_NOCTTY
	if fileType(p.existing) == unix.S_IFLNK {
		// Only the kernel's own links, such as /dev/fd/3, are left unresolved.
		fd, err := openat(p.dir, p.name, flags|unix.O_APPEND, 0)
		if err != nil {
			return nil, err
		}
		return os.NewFile(uintptr(fd), p.name), nil
	}
	if err := checkStream(p.dir, p.existing); err != nil {
		return nil, err
	}
	fd, err := openat(p.dir, p.name, flags|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	// The name may have been given to something else since it was checked.
	var opened unix.Stat_t
	if err = unix.Fstat(fd, &opened); err == nil {
		err = checkStream(p.dir, &opened)
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), p.name), nil
}

func checkStream(dir int, stat *unix.Stat_t) error {
	switch fileType(stat) {
	case unix.S_IFCHR:
		return nil
	case unix.S_IFDIR:
		return unix.EISDIR
	case unix.S_IFIFO:
		var folder unix.Stat_t
		if err := unix.Fstat(dir, &folder); err != nil {
			return err
		}
		if folder.Mode&unix.S_IWOTH != 0 && !trusted(stat.Uid) {
			return errors.New("it is another user's FIFO in a folder that anyone can write: choose another path")
		}
		return nil
	default:
		return errors.New("it is not a file, a FIFO or a character device: choose another path")
	}
}
