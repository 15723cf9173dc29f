//go:build linux

package poller

import (
	"io"
	"slices"

	"golang.org/x/sys/unix"
)

// maxPerCall is the kernel's IOV_MAX.
const maxPerCall = 1024

// memory reads many small pieces of a process at once.
type memory struct {
	pid  int
	file io.ReaderAt

	buffer []byte
	local  []unix.Iovec
	remote []unix.RemoteIovec
}

// A spot is one piece.
type spot struct {
	address uint64
	// data is nil if it could not be read, and is valid until the next read.
	data []byte
	// onlyInTheFile says that process_vm_readv cannot reach it, as with all that a GPU's driver maps.
	// /proc/PID/mem can, with a system call for each.
	onlyInTheFile bool
}

func (m *memory) read(spots []spot, size int) {
	m.buffer = slices.Grow(m.buffer[:0], len(spots)*size)[:len(spots)*size]
	for i := range spots {
		spots[i].data = m.buffer[i*size : (i+1)*size]
	}
	for len(spots) > 0 {
		if !spots[0].onlyInTheFile {
			if n := m.readTogether(spots, size); n > 0 {
				spots = spots[n:]
				continue
			}
		}
		spots[0].onlyInTheFile = true
		if _, err := m.file.ReadAt(spots[0].data, int64(spots[0].address)); err != nil {
			spots[0].data = nil
		}
		spots = spots[1:]
	}
}

// readTogether returns how many of the first spots it has read.
func (m *memory) readTogether(spots []spot, size int) int {
	m.remote = m.remote[:0]
	for _, s := range spots[:min(len(spots), maxPerCall)] {
		if s.onlyInTheFile {
			break
		}
		m.remote = append(m.remote, unix.RemoteIovec{Base: uintptr(s.address), Len: size})
	}
	// The spots' data lie one after another.
	m.local = append(m.local[:0], unix.Iovec{Base: &spots[0].data[0], Len: uint64(size * len(m.remote))})
	n, err := unix.ProcessVMReadv(m.pid, m.local, m.remote, 0)
	if err != nil {
		return 0
	}
	return n / size
}
