//go:build linux

package intel

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// RenderNode is the name of a Machine's GPU under /dev/dri.
const RenderNode = "renderD129"

// A Machine has one GPU, for the commands that are started through Enter. It answers their system
// calls as i915 would for the OA stream, and as xe would for its PMU. Once a command runs, its
// fields may be touched only within Change.
type Machine struct {
	// OpenError is the answer to opening the render node, and Refusal to opening a stream or an event.
	OpenError, Refusal unix.Errno

	I915
	Xe

	mutex sync.Mutex
	// readers stand behind the files that were given out, by name.
	readers map[string]func(room int) ([]byte, unix.Errno)
}

// Change calls do while no system call is being answered.
func (m *Machine) Change(do func()) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	do()
}

const filePrefix = "/memfd:intel-"

func (m *Machine) answer(c call) reply {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	switch c.number {
	case unix.SYS_OPENAT:
		const want = "/dev/dri/" + RenderNode + "\x00"
		if !bytes.Equal(c.read(c.arguments[1], len(want)), []byte(want)) {
			break
		} else if m.OpenError != 0 {
			return failWith(m.OpenError)
		}
		_, answer := m.give(c, "node", nil)
		return answer
	case unix.SYS_PERF_EVENT_OPEN:
		return m.openEvent(c)
	case unix.SYS_IOCTL:
		if strings.HasPrefix(c.file(c.arguments[0]), filePrefix+"node") {
			return m.ioctl(c)
		}
	case unix.SYS_READ:
		if read := m.readers[c.file(c.arguments[0])]; read != nil {
			data, errno := read(int(c.arguments[2]))
			if errno != 0 {
				return failWith(errno)
			}
			c.write(c.arguments[1], data)
			return reply{value: int64(len(data))}
		}
	}
	return passToKernel
}

func (m *Machine) ioctl(c call) reply {
	request := func(direction, number, size uint64) uint64 {
		return direction<<30 | size<<16 | 'd'<<8 | (0x40 + number)
	}
	const write, both = 1, 3
	switch c.arguments[1] {
	case request(both, 0x06, 16):
		return m.getParam(c)
	case request(write, 0x36, 16):
		return m.openStream(c)
	case request(both, 0x00, 40):
		return m.query(c)
	}
	return failWith(unix.EINVAL)
}

// give answers a call with a new file, and returns the name that it has there.
func (m *Machine) give(c call, kind string, read func(int) ([]byte, unix.Errno)) (string, reply) {
	name := fmt.Sprint(filePrefix, kind, len(m.readers))
	fd, err := unix.MemfdCreate(strings.TrimPrefix(name, "/memfd:"), unix.MFD_CLOEXEC)
	if err != nil {
		return "", failWith(unix.ENFILE)
	}
	defer unix.Close(fd)
	if m.readers == nil {
		m.readers = map[string]func(int) ([]byte, unix.Errno){}
	}
	m.readers[name] = read
	return name, c.giveFile(fd)
}

// Holds reports whether a process has a stream or an event of a Machine open.
func Holds(pid int) bool {
	entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid)) // one that has ended holds nothing
	for _, entry := range entries {
		name, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%s", pid, entry.Name())) // it may have been closed
		if strings.HasPrefix(name, filePrefix) && !strings.HasPrefix(name, filePrefix+"node") {
			return true
		}
	}
	return false
}
