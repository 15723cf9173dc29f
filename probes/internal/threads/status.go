//go:build linux

package threads

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/probes/internal/cfi"
)

// A status is what /proc says of a thread.
type status struct {
	name, state string
	// ownID is its id in its own pid namespace.
	ownID    int
	switches string
	// call is the line of its system call, which is "running" while it runs.
	call string
}

var states = map[string]string{
	"R": "running", "S": "sleeping", "D": "uninterruptible", "T": "stopped", "t": "stopped", "Z": "ended", "X": "ended",
}

func readStatus(pid, tid int) (s status, ok bool) {
	folder := fmt.Sprintf("/proc/%d/task/%d/", pid, tid)
	lines, err := os.ReadFile(folder + "status")
	if err != nil {
		return s, false
	}
	s.ownID = tid
	for line := range strings.Lines(string(lines)) {
		switch key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":\t"); key {
		case "Name":
			s.name = value
		case "State":
			letter, _, _ := strings.Cut(value, " ")
			s.state = cmp.Or(states[letter], "sleeping")
		case "NSpid":
			s.ownID, _ = strconv.Atoi(value[strings.LastIndexByte(value, '\t')+1:])
		case "voluntary_ctxt_switches", "nonvoluntary_ctxt_switches":
			s.switches += value + " "
		}
	}
	call, _ := os.ReadFile(folder + "syscall") // without it, the thread's place is unknown
	s.call = strings.TrimSpace(string(call))
	return s, s.state != "ended"
}

func (s status) running() bool { return s.call == "running" }

// blockedAt reads a line that ends with the stack pointer and the program counter.
func (s status) blockedAt() (m moment, ok bool) {
	words := strings.Fields(s.call)
	if len(words) < 3 {
		return m, false
	}
	sp, _ := strconv.ParseUint(words[len(words)-2], 0, 64)
	pc, _ := strconv.ParseUint(words[len(words)-1], 0, 64)
	m.registers.Set(cfi.SP, sp)
	m.registers.Set(cfi.PC, pc)
	return m, pc != 0
}

func (s status) syscall() string {
	first, _, _ := strings.Cut(s.call, " ")
	number, err := strconv.Atoi(first)
	switch {
	case err != nil:
		return ""
	case number < 0 && s.state == "uninterruptible":
		return "a page fault"
	case number < 0:
		return ""
	}
	return cmp.Or(blockingCalls[number], olderCalls[number], "system call "+first)
}

// blockingCalls names those in which a thread is apt to be found.
var blockingCalls = map[int]string{
	unix.SYS_READ: "read", unix.SYS_WRITE: "write", unix.SYS_PREAD64: "pread", unix.SYS_PWRITE64: "pwrite",
	unix.SYS_READV: "readv", unix.SYS_WRITEV: "writev", unix.SYS_OPENAT: "openat", unix.SYS_CLOSE: "close",
	unix.SYS_FSTAT: "fstat", unix.SYS_STATX: "statx", unix.SYS_GETDENTS64: "getdents", unix.SYS_MKDIRAT: "mkdirat",
	unix.SYS_UNLINKAT: "unlinkat", unix.SYS_RENAMEAT: "renameat", unix.SYS_FSYNC: "fsync", unix.SYS_FDATASYNC: "fdatasync",
	unix.SYS_FLOCK: "flock", unix.SYS_FCNTL: "fcntl", unix.SYS_IOCTL: "ioctl", unix.SYS_SENDFILE: "sendfile",
	unix.SYS_FUTEX: "futex", unix.SYS_NANOSLEEP: "nanosleep", unix.SYS_CLOCK_NANOSLEEP: "clock_nanosleep",
	unix.SYS_PPOLL: "ppoll", unix.SYS_PSELECT6: "pselect", unix.SYS_EPOLL_PWAIT: "epoll_pwait",
	unix.SYS_CONNECT: "connect", unix.SYS_ACCEPT: "accept", unix.SYS_ACCEPT4: "accept",
	unix.SYS_RECVFROM: "recv", unix.SYS_RECVMSG: "recvmsg", unix.SYS_SENDTO: "send", unix.SYS_SENDMSG: "sendmsg",
	unix.SYS_WAIT4: "wait", unix.SYS_WAITID: "waitid", unix.SYS_CLONE: "clone", unix.SYS_SCHED_YIELD: "sched_yield",
	unix.SYS_MMAP: "mmap", unix.SYS_MUNMAP: "munmap", unix.SYS_MADVISE: "madvise", unix.SYS_MLOCK: "mlock",
	unix.SYS_RT_SIGSUSPEND: "sigsuspend", unix.SYS_RT_SIGTIMEDWAIT: "sigtimedwait", unix.SYS_SEMTIMEDOP: "semtimedop",
	unix.SYS_IO_GETEVENTS: "io_getevents", unix.SYS_IO_URING_ENTER: "io_uring_enter", unix.SYS_RESTART_SYSCALL: "a restarted sleep",
}
