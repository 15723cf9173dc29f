package agentlib

import "golang.org/x/sys/unix"

func forbidsCode(path string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil && stat.Flags&unix.ST_NOEXEC != 0
}
