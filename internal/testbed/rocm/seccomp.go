//go:build linux

package rocm

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A listener is the file descriptor on which a seccomp filter's trapped system calls arrive.
type listener int

// A trappedCall is a struct seccomp_notif, and where it came from.
type trappedCall struct {
	id        uint64
	tid       uint32
	_         uint32
	number    int32
	_         uint32
	_         uint64
	arguments [6]uint64

	listener listener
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

// serve answers calls until no process has the filter, or the file descriptor stop ends.
func (l listener) serve(stop int, answer func(trappedCall) reply) error {
	defer unix.Close(int(l))
	for {
		files := []unix.PollFd{{Fd: int32(l), Events: unix.POLLIN}, {Fd: int32(stop), Events: unix.POLLIN}}
		_, err := unix.Poll(files, -1)
		if err == nil {
			if files[0].Revents&unix.POLLIN == 0 || files[1].Revents != 0 {
				return nil
			}
			err = l.answerOne(answer)
		}
		// ENOENT means that the caller was interrupted or killed.
		if err != nil && !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("answer a trapped system call: %w", err)
		}
	}
}

func (l listener) answerOne(answer func(trappedCall) reply) error {
	call := trappedCall{listener: l}
	if _, err := l.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&call)); err != nil {
		return err
	}
	response := answer(call)
	response.id = call.id
	for {
		if _, err := l.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response)); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func (l listener) ioctl(request uintptr, argument unsafe.Pointer) (int, error) {
	result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l), request, uintptr(argument))
	if errno != 0 {
		return 0, errno
	}
	return int(result), nil
}

// giveFile puts a copy of fd into the caller, and returns its number there.
func (c trappedCall) giveFile(fd int, flags uint32) (int, error) {
	request := struct {
		id                          uint64
		flags, source, at, newFlags uint32
	}{id: c.id, source: uint32(fd), newFlags: flags}
	for {
		if given, err := c.listener.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&request)); !errors.Is(err, unix.EINTR) {
			return given, err
		}
	}
}

func (c trappedCall) fileName(fd uint64) string {
	name, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", c.tid, int32(fd))) // a bad fd has no name
	return name
}

func (c trappedCall) read(address uint64, data []byte) error {
	return c.transfer(unix.ProcessVMReadv, address, data)
}

func (c trappedCall) write(address uint64, data []byte) error {
	return c.transfer(unix.ProcessVMWritev, address, data)
}

func (c trappedCall) transfer(move func(int, []unix.Iovec, []unix.RemoteIovec, uint) (int, error), address uint64, data []byte) error {
	local := unix.Iovec{Base: &data[0]}
	local.SetLen(len(data))
	moved, err := move(int(c.tid), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(address), Len: len(data)}}, 0)
	if err == nil && moved < len(data) {
		return unix.EFAULT
	}
	return err
}
