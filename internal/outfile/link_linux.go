package outfile

import "golang.org/x/sys/unix"

// searchOnly opens a folder without the right to list it.
const searchOnly = unix.O_PATH

// readLink reads through one descriptor, so the target and the owner are those of the same link.
func readLink(dir int, name string) (target string, owner uint32, err error) {
	fd, err := openat(dir, name, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return "", 0, err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return "", 0, err
	}
	buf := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(fd, "", buf)
	if err != nil {
		return "", 0, err
	}
	return string(buf[:n]), stat.Uid, nil
}

// holdsKernelLinks reports whether dir is in /proc. A link there may lead to a pipe or into another
// mount namespace, so only the kernel can follow it.
func holdsKernelLinks(dir int) bool {
	var fs unix.Statfs_t
	return unix.Fstatfs(dir, &fs) == nil && fs.Type == unix.PROC_SUPER_MAGIC
}
