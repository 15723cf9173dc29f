//go:build linux

package inject

import (
	"slices"

	"golang.org/x/sys/unix"
)

const auditArchitecture = unix.AUDIT_ARCH_X86_64

// costOfStopping judges a thread that is blocked in a system call.
func costOfStopping(number uint64, arguments []uint64) cost {
	switch number {
	case unix.SYS_FUTEX, unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_POLL, unix.SYS_PPOLL,
		unix.SYS_SELECT, unix.SYS_PSELECT6, unix.SYS_PAUSE, unix.SYS_WAIT4, unix.SYS_WAITID, unix.SYS_SCHED_YIELD:
		return resumes
	case unix.SYS_MMAP, unix.SYS_MUNMAP, unix.SYS_MREMAP, unix.SYS_MPROTECT, unix.SYS_MADVISE, unix.SYS_BRK,
		unix.SYS_RT_SIGRETURN, unix.SYS_RT_SIGPROCMASK, unix.SYS_SIGALTSTACK:
		return delayed
	case unix.SYS_RESTART_SYSCALL:
		return resumedOnce
	case unix.SYS_READ, unix.SYS_ACCEPT, unix.SYS_ACCEPT4, unix.SYS_EPOLL_WAIT, unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_PWAIT2:
		return repeats
	case unix.SYS_RECVFROM:
		if arguments[3]&unix.MSG_WAITALL == 0 {
			return repeats
		}
	case unix.SYS_RECVMSG:
		if arguments[2]&unix.MSG_WAITALL == 0 {
			return repeats
		}
	}
	return untouchable
}

// failsAtAnyStop reports whether a call can give EINTR with no handler run, having done nothing.
func failsAtAnyStop(number uint64) bool {
	return slices.Contains([]uint64{
		unix.SYS_EPOLL_WAIT, unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_PWAIT2, unix.SYS_RT_SIGTIMEDWAIT,
		unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_IO_GETEVENTS,
		// These do on a socket that has a timeout.
		unix.SYS_READ, unix.SYS_READV, unix.SYS_RECVFROM, unix.SYS_RECVMSG, unix.SYS_RECVMMSG, unix.SYS_ACCEPT, unix.SYS_ACCEPT4,
		unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_SENDMMSG,
	}, number)
}

// neededCalls are made by the loader, by glibc for it, and by a thread that sleeps.
var neededCalls = map[string]struct {
	number      uint32
	mustSucceed bool
}{
	"rt_sigreturn": {unix.SYS_RT_SIGRETURN, true}, "rt_sigprocmask": {unix.SYS_RT_SIGPROCMASK, true},
	"restart_syscall": {unix.SYS_RESTART_SYSCALL, true}, "exit": {unix.SYS_EXIT, true},
	"futex": {number: unix.SYS_FUTEX}, "clock_nanosleep": {unix.SYS_CLOCK_NANOSLEEP, true},
	"nanosleep": {number: unix.SYS_NANOSLEEP}, "rt_sigaction": {number: unix.SYS_RT_SIGACTION},
	"mmap": {number: unix.SYS_MMAP}, "mprotect": {number: unix.SYS_MPROTECT}, "munmap": {number: unix.SYS_MUNMAP},
	"madvise": {number: unix.SYS_MADVISE}, "brk": {number: unix.SYS_BRK},
	"clone": {number: unix.SYS_CLONE}, "clone3": {number: unix.SYS_CLONE3}, "prctl": {number: unix.SYS_PRCTL},
	"set_robust_list": {number: unix.SYS_SET_ROBUST_LIST}, "rseq": {number: unix.SYS_RSEQ},
	"sched_getaffinity": {number: unix.SYS_SCHED_GETAFFINITY}, "getpid": {number: unix.SYS_GETPID},
	"memfd_create": {number: unix.SYS_MEMFD_CREATE}, "readlink": {number: unix.SYS_READLINK},
	"openat": {number: unix.SYS_OPENAT}, "close": {number: unix.SYS_CLOSE},
	"read": {number: unix.SYS_READ}, "pread64": {number: unix.SYS_PREAD64}, "write": {number: unix.SYS_WRITE},
	"getrandom": {number: unix.SYS_GETRANDOM}, "clock_gettime": {number: unix.SYS_CLOCK_GETTIME},
	"stat": {number: unix.SYS_STAT}, "fstat": {number: unix.SYS_FSTAT}, "newfstatat": {number: unix.SYS_NEWFSTATAT},
}
