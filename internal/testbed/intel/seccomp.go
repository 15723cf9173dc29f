//go:build linux

package intel

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Enter calls start on a thread of its own, whose children are on the machine until the test ends.
// No other process is affected. It needs Linux 5.19.
func (m *Machine) Enter(t testing.TB, start func() error) {
	t.Helper()
	stop, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		t.Fatal(err)
	}
	started, served := make(chan error), make(chan error, 1)
	go func() {
		runtime.LockOSThread() // for good, so that the filter ends with the thread
		listener, err := installFilter()
		if err != nil {
			served <- nil
			started <- fmt.Errorf("install a seccomp filter: %w", err)
			return
		}
		go func() { served <- m.serve(listener, stop) }()
		started <- start()
	}()
	t.Cleanup(func() {
		_, err := unix.Write(stop, pack(uint64(1)))
		if err := errors.Join(err, <-served, unix.Close(stop)); err != nil {
			t.Error(err)
		}
	})
	if err := <-started; err != nil {
		t.Fatal(err)
	}
}

func installFilter() (listener int, _ error) {
	code := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}}
	for _, number := range []uint32{unix.SYS_OPENAT, unix.SYS_IOCTL, unix.SYS_READ, unix.SYS_PERF_EVENT_OPEN} {
		code = append(code, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: number, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	code = append(code, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	// Without WAIT_KILLABLE_RECV a signal would restart a call that has been half answered.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}

// A call is a struct seccomp_notif, and where it came from.
type call struct {
	id        uint64
	tid, _    uint32
	number, _ int32
	_         uint64
	arguments [6]uint64

	listener int
}

// A reply is a struct seccomp_notif_resp.
type reply struct {
	id           uint64
	value        int64
	negatedErrno int32
	flags        uint32
}

var passToKernel = reply{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}

func failWith(errno unix.Errno) reply { return reply{negatedErrno: -int32(errno)} }

func (m *Machine) serve(listener, stop int) error {
	defer unix.Close(listener)
	for {
		files := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}, {Fd: int32(stop), Events: unix.POLLIN}}
		if _, err := unix.Poll(files, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || files[0].Revents&unix.POLLHUP != 0 || files[1].Revents != 0 {
			return err
		} else if files[0].Revents&unix.POLLIN == 0 {
			continue
		}
		c := call{listener: listener}
		_, errno := c.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&c))
		if errno == 0 {
			answer := m.answer(c)
			answer.id = c.id
			_, errno = c.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer))
		}
		// ENOENT means that the caller was interrupted or killed.
		if errno != 0 && errno != unix.ENOENT {
			return fmt.Errorf("answer a trapped system call: %w", errno)
		}
	}
}

func (c call) ioctl(request uintptr, argument unsafe.Pointer) (int64, unix.Errno) {
	for {
		if result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(c.listener), request, uintptr(argument)); errno != unix.EINTR {
			return int64(result), errno
		}
	}
}

func (c call) giveFile(fd int) reply {
	request := struct {
		id                          uint64
		flags, source, at, newFlags uint32
	}{id: c.id, source: uint32(fd), newFlags: unix.O_CLOEXEC}
	given, errno := c.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&request))
	return reply{value: given, negatedErrno: -int32(errno)}
}

func (c call) file(fd uint64) string {
	name, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", c.tid, int32(fd))) // a bad fd has no name
	return strings.TrimSuffix(name, " (deleted)")
}

// read leaves zeros where the caller has no memory, and write leaves out what would go there.
func (c call) read(address uint64, size int) []byte {
	data := make([]byte, size)
	c.transfer(unix.ProcessVMReadv, address, data)
	return data
}

func (c call) write(address uint64, data []byte) { c.transfer(unix.ProcessVMWritev, address, data) }

func (c call) transfer(move func(int, []unix.Iovec, []unix.RemoteIovec, uint) (int, error), address uint64, data []byte) {
	local := unix.Iovec{Base: unsafe.SliceData(data)}
	local.SetLen(len(data))
	_, _ = move(int(c.tid), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(address), Len: len(data)}}, 0)
}
