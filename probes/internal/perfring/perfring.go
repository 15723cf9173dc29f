//go:build linux

// Package perfring reads the rings of perf events. cilium/ebpf's reader handles only BPF output.
package perfring

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/probes/internal/privilege"
)

// A Ring holds one CPU's records. It is not safe for concurrent use.
type Ring struct {
	// FD is the event that owns the ring.
	FD      int
	cpu     int
	clock   int32
	mapping []byte
	// wrapped holds a record that lay across the ring's end.
	wrapped []byte
}

// A Record is what the kernel wrote. Body follows the header.
type Record struct {
	Type uint32
	Misc uint16
	Body []byte
}

// OpenAll opens a ring on each CPU that is online, with a power of two of pages. Its event counts
// nothing, and sends only the side-band records that attr asks for, by attr's Clockid.
func OpenAll(attr unix.PerfEventAttr, pages int) ([]*Ring, error) {
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return nil, err
	}
	attr.Type, attr.Config = unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_DUMMY
	var rings []*Ring
	for cpu := range cpus {
		r, err := open(attr, cpu, pages)
		if errors.Is(err, unix.ENODEV) {
			continue // offline
		} else if err != nil {
			for _, r := range rings {
				r.Close()
			}
			return nil, fmt.Errorf("open a perf event on CPU %d: %w", cpu, err)
		}
		rings = append(rings, r)
	}
	return rings, nil
}

func open(attr unix.PerfEventAttr, cpu, pages int) (*Ring, error) {
	fd, err := openEvent(attr, cpu)
	if err != nil {
		return nil, privilege.Explain(err, privilege.Perfmon)
	}
	return mapRing(fd, cpu, attr.Clockid, pages)
}

// OpenThread opens an event that follows one thread, with a ring of a power of two of pages.
func OpenThread(attr unix.PerfEventAttr, tid, pages int) (*Ring, error) {
	attr.Size = uint32(unsafe.Sizeof(attr))
	fd, err := unix.PerfEventOpen(&attr, tid, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return nil, privilege.Explain(err, privilege.Perfmon)
	}
	return mapRing(fd, -1, attr.Clockid, pages)
}

func mapRing(fd, cpu int, clock int32, pages int) (*Ring, error) {
	mapping, err := unix.Mmap(fd, 0, (1+pages)*os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		unix.Close(fd)
		return nil, privilege.Explain(err, privilege.LockMemory)
	}
	return &Ring{FD: fd, cpu: cpu, clock: clock, mapping: mapping}, nil
}

// openEvent opens an event for all processes on a CPU.
func openEvent(attr unix.PerfEventAttr, cpu int) (int, error) {
	attr.Size = uint32(unsafe.Sizeof(attr))
	attr.Bits |= unix.PerfBitUseClockID
	return unix.PerfEventOpen(&attr, -1, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
}

// Join opens another event that writes to the ring, by the same clock. The caller must close it.
func (r *Ring) Join(attr unix.PerfEventAttr) (fd int, err error) {
	attr.Clockid = r.clock
	if fd, err = openEvent(attr, r.cpu); err != nil {
		return -1, err
	}
	if err := unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_OUTPUT, r.FD); err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// Drain hands over the records that have come since the last call. Each is valid until take returns.
//
// It reports whether the ring had no room left for a record of the largest size. The kernel reports
// a loss only with the next record that fits, which may never come.
func (r *Ring) Drain(largest int, take func(Record)) (full bool) {
	const headerSize = 8
	page := (*unix.PerfEventMmapPage)(unsafe.Pointer(&r.mapping[0]))
	data := r.mapping[os.Getpagesize():]
	head, oldTail := atomic.LoadUint64(&page.Data_head), page.Data_tail
	for tail := oldTail; tail < head; {
		// Records are whole words, so a header never wraps around the ring's end.
		record := data[tail%uint64(len(data)):]
		size := int(binary.NativeEndian.Uint16(record[6:]))
		if size > len(record) {
			r.wrapped = append(append(r.wrapped[:0], record...), data[:size-len(record)]...)
			record = r.wrapped
		}
		take(Record{binary.NativeEndian.Uint32(record), binary.NativeEndian.Uint16(record[4:]), record[headerSize:size]})
		tail += uint64(size)
	}
	atomic.StoreUint64(&page.Data_tail, head)
	// The ring may have filled while it was being read.
	return atomic.LoadUint64(&page.Data_head)-oldTail > uint64(len(data)-largest)
}

// Close unmaps the ring.
func (r *Ring) Close() {
	_ = unix.Munmap(r.mapping) // fails only for a range that is not mapped
	unix.Close(r.FD)
}
