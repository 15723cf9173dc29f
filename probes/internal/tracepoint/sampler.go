//go:build linux

package tracepoint

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/probes/internal/perfring"
)

const (
	// ringPages holds about 1,500 hits for each CPU.
	ringPages = 32
	// largestRecord is PERF_MAX_TRACE_SIZE, with what perf puts before it.
	largestRecord = 8192 + 64
)

// A sample is one hit, or word of an overflow that began at its time.
type sample struct {
	time int64
	// pid and tid are those of the task that ran the tracepoint, or 0 outside gtrace's namespace.
	pid, tid uint32
	point    *point
	raw      []byte
	overflow *overflow
}

type overflow struct {
	until   int64
	count   uint64
	counted bool
}

// A sampler reads the hits of all processes, in the order of their times.
type sampler struct {
	points map[uint16]*point
	cpus   []*cpu
	clock  clock
	// countsLoss says that the kernel has PERF_FORMAT_LOST, which came with 6.0.
	countsLoss bool
	// early holds what was read but not yet handed out.
	early []sample
}

type cpu struct {
	ring   *perfring.Ring
	events []int
	// latest is the time of its last hit, and lost what its events were last known to have lost.
	latest int64
	lost   uint64
}

func openSampler(points []*point) (*sampler, error) {
	rings, err := perfring.OpenAll(unix.PerfEventAttr{Clockid: perfClock}, ringPages)
	if err != nil {
		return nil, err
	}
	s := &sampler{points: map[uint16]*point{}, clock: newClock(), countsLoss: true}
	for _, ring := range rings {
		s.cpus = append(s.cpus, &cpu{ring: ring, latest: s.clock.now()})
	}
	for _, p := range points {
		s.points[p.id] = p
		for _, c := range s.cpus {
			if err := s.enable(p, c); err != nil {
				s.close()
				return nil, fmt.Errorf("%s: %w", p.name, err)
			}
		}
	}
	return s, nil
}

func (s *sampler) enable(p *point, c *cpu) error {
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_TRACEPOINT, Config: uint64(p.id), Sample: 1, Bits: unix.PerfBitDisabled,
		Sample_type: unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_RAW,
	}
	if s.countsLoss {
		attr.Read_format = unix.PERF_FORMAT_LOST
	}
	fd, err := c.ring.Join(attr)
	if errors.Is(err, unix.EINVAL) && s.countsLoss {
		s.countsLoss = false
		return s.enable(p, c)
	} else if err != nil {
		return err
	}
	c.events = append(c.events, fd)
	if p.filter != "" {
		if err := setFilter(fd, p.filter); err != nil {
			return fmt.Errorf("filter by %s: %w", p.filter, err)
		}
	}
	return unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_ENABLE, 0)
}

func setFilter(fd int, filter string) error {
	text, err := unix.BytePtrFromString(filter)
	if err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.PERF_EVENT_IOC_SET_FILTER, uintptr(unsafe.Pointer(text))); errno != 0 {
		return errno
	}
	return nil
}

// read returns the samples from before the call. A later one is kept for the next call, since its
// start may have gone into a ring that had been read already.
func (s *sampler) read() []sample {
	now, all := s.clock.now(), s.early
	for _, c := range s.cpus {
		full := c.ring.Drain(largestRecord, func(r perfring.Record) {
			if hit, ok := s.parse(r); ok {
				all, c.latest = append(all, hit), hit.time
			}
		})
		if full {
			if o := s.overflowOf(c); o != nil {
				all = append(all, sample{time: c.latest, overflow: o})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b sample) int { return cmp.Compare(a.time, b.time) })
	due, _ := slices.BinarySearchFunc(all, now, func(s sample, time int64) int { return cmp.Compare(s.time, time) })
	s.early = slices.Clone(all[due:])
	return all[:due]
}

// parse passes over PERF_RECORD_LOST, which only repeats, and later, what a full ring has shown.
func (s *sampler) parse(r perfring.Record) (sample, bool) {
	// The body is the pid, the thread, the time, a size, and that much data, which starts with the tracepoint's id.
	const header, idSize = 20, 2
	if r.Type != unix.PERF_RECORD_SAMPLE || len(r.Body) < header {
		return sample{}, false
	}
	order := binary.NativeEndian
	size := int(order.Uint32(r.Body[16:]))
	if size < idSize || size > len(r.Body)-header {
		return sample{}, false
	}
	raw := r.Body[header:][:size]
	hit := sample{
		pid: order.Uint32(r.Body), tid: order.Uint32(r.Body[4:]), time: int64(order.Uint64(r.Body[8:])) + s.clock.asleep,
		point: s.points[order.Uint16(raw)], raw: bytes.Clone(raw),
	}
	return hit, hit.point != nil
}

// overflowOf returns nil if a ring that was found full is known to have lost nothing.
func (s *sampler) overflowOf(c *cpu) *overflow {
	o := &overflow{until: s.clock.now()}
	if !s.countsLoss {
		return o
	}
	var lost uint64
	for _, fd := range c.events {
		var hitsAndLost [16]byte
		if n, err := unix.Read(fd, hitsAndLost[:]); err != nil || n != len(hitsAndLost) {
			return o
		}
		lost += binary.NativeEndian.Uint64(hitsAndLost[8:])
	}
	if lost == c.lost {
		return nil
	}
	o.count, o.counted, c.lost = lost-c.lost, true, lost
	return o
}

func (s *sampler) close() {
	for _, c := range s.cpus {
		for _, fd := range c.events {
			unix.Close(fd)
		}
		c.ring.Close()
	}
}
