package kernel

import (
	"bytes"
	"errors"
	"os"
	"runtime"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// SeccompSeesReturnProbes reports whether a seccomp filter can kill a process at a return probe.
// Some kernels return from one through a system call that older filters do not know.
//
// Made from anywhere else, that call raises SIGILL, so the question is put by a child process. If
// it cannot be put, the answer is the safe one.
var SeccompSeesReturnProbes = sync.OnceValue(func() bool {
	if !hasReturnCall() {
		return false
	}
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_URETPROBE, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EDOM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	filtered, err := tryReturnCall(&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})
	return err != nil || !filtered.Signaled() || filtered.Signal() != unix.SIGILL
})

func hasReturnCall() bool {
	// A filter on gtrace itself would answer in the kernel's place.
	if mode, err := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0); err == nil && mode != unix.SECCOMP_MODE_DISABLED {
		symbols, err := os.ReadFile("/proc/kallsyms")
		return err != nil || len(symbols) == 0 || bytes.Contains(symbols, []byte("sys_uretprobe\n"))
	}
	status, err := tryReturnCall(nil)
	return err != nil || !status.Exited() || status.ExitStatus() != int(unix.ENOSYS)
}

// tryReturnCall makes the call in a child, which exits with the call's error number.
func tryReturnCall(filter *unix.SockFprog) (status unix.WaitStatus, err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// With every signal blocked, Go's handlers never run in the child.
	all, old := unix.Sigset_t{Val: [16]uint64{^uint64(0)}}, unix.Sigset_t{}
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &old); err != nil {
		return 0, err
	}
	child, errno := forkAndCall(filter)
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil); err != nil {
		return 0, err
	}
	if errno != 0 {
		return 0, errno
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		_, err = unix.Wait4(int(child), &status, 0, nil)
	}
	return status, err
}

// The child has no Go runtime, so it may neither allocate nor grow its stack.
//
//go:nosplit
//go:norace
func forkAndCall(filter *unix.SockFprog) (uintptr, syscall.Errno) {
	child, _, errno := syscall.RawSyscall(unix.SYS_FORK, 0, 0, 0)
	if child != 0 || errno != 0 {
		return child, errno
	}
	_, _, errno = syscall.RawSyscall(unix.SYS_PRCTL, unix.PR_SET_DUMPABLE, 0, 0)
	if errno == 0 && filter != nil {
		_, _, _ = syscall.RawSyscall(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1, 0) // the next call shows a failure
		_, _, errno = syscall.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(filter)))
	}
	if errno == 0 {
		_, _, errno = syscall.RawSyscall(unix.SYS_URETPROBE, 0, 0, 0)
	}
	for {
		_, _, _ = syscall.RawSyscall(unix.SYS_EXIT_GROUP, uintptr(errno), 0, 0)
	}
}
