//go:build linux

package watch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// ringPages holds a few hundred changes. A ring that overflows costs only a fresh look at /proc.
const ringPages = 8

// A ring is one CPU's side-band records. cilium/ebpf's perf reader handles only BPF output.
type ring struct {
	fd      int
	mapping []byte
}

func openRings() ([]*ring, error) {
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return nil, err
	}
	var rings []*ring
	for cpu := range cpus {
		r, err := openRing(cpu)
		if errors.Is(err, unix.ENODEV) {
			continue // offline
		} else if err != nil {
			return rings, fmt.Errorf("open a perf event on CPU %d: %w", cpu, err)
		}
		rings = append(rings, r)
	}
	return rings, nil
}

func openRing(cpu int) (*ring, error) {
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY,
		Sample_type: unix.PERF_SAMPLE_TIME, Clockid: unix.CLOCK_BOOTTIME, Wakeup: 1,
		Bits: unix.PerfBitMmap | unix.PerfBitComm | unix.PerfBitCommExec | unix.PerfBitTask |
			unix.PerfBitSampleIDAll | unix.PerfBitUseClockID | unix.PerfBitWatermark,
	}
	attr.Size = uint32(unsafe.Sizeof(attr))
	fd, err := unix.PerfEventOpen(&attr, -1, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	mapping, err := unix.Mmap(fd, 0, (1+ringPages)*os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	return &ring{fd, mapping}, nil
}

func (r *ring) drain(changes []Change) []Change {
	page := (*unix.PerfEventMmapPage)(unsafe.Pointer(&r.mapping[0]))
	data := r.mapping[os.Getpagesize():]
	// Records are whole words, so a word never wraps around the ring's end.
	word := func(at uint64) uint64 { return binary.NativeEndian.Uint64(data[at%uint64(len(data)):]) }

	head, tail := atomic.LoadUint64(&page.Data_head), page.Data_tail
	// The kernel reports a loss only with the next record that fits, which may never come.
	const largestRecord = unix.PathMax + 128
	if head-tail > uint64(len(data)-largestRecord) {
		changes = append(changes, Change{Kind: Overflowed, Time: int64(word(head - 8))})
	}
	for tail < head {
		// Every record starts with a pid. A fork or an exit goes on with the parent and the thread.
		header, ids, threads := word(tail), word(tail+8), word(tail+16)
		kind, misc, size := uint32(header), uint16(header>>32), header>>48
		change := Change{PID: int(uint32(ids)), Time: int64(word(tail + size - 8))}
		tail += size
		switch parent := int(ids >> 32); {
		case change.PID == 0: // outside gtrace's pid namespace
			continue
		case kind == unix.PERF_RECORD_FORK && parent != change.PID:
			change.Kind, change.Parent = Forked, parent
		case kind == unix.PERF_RECORD_COMM && misc&unix.PERF_RECORD_MISC_COMM_EXEC != 0:
			change.Kind = Execed
		case kind == unix.PERF_RECORD_EXIT && int(uint32(threads)) == change.PID:
			change.Kind = MainThreadEnded
		case kind == unix.PERF_RECORD_MMAP:
			change.Kind = MappedCode
		default:
			continue
		}
		changes = append(changes, change)
	}
	atomic.StoreUint64(&page.Data_tail, tail)
	return changes
}

func (r *ring) close() {
	_ = unix.Munmap(r.mapping) // fails only for a range that is not mapped
	unix.Close(r.fd)
}
