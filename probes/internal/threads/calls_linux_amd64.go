package threads

import "golang.org/x/sys/unix"

const canUnwind = true

// olderCalls are those that later processors do without.
var olderCalls = map[int]string{
	unix.SYS_OPEN: "open", unix.SYS_STAT: "stat", unix.SYS_LSTAT: "lstat", unix.SYS_NEWFSTATAT: "fstatat", unix.SYS_POLL: "poll",
	unix.SYS_SELECT: "select", unix.SYS_EPOLL_WAIT: "epoll_wait", unix.SYS_PAUSE: "pause", unix.SYS_VFORK: "vfork",
	unix.SYS_MKDIR: "mkdir", unix.SYS_RENAME: "rename", unix.SYS_UNLINK: "unlink",
}
