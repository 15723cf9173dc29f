//go:build linux

package threads

import (
	"encoding/binary"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/probes/internal/cfi"
	"github.com/gtrace/gtrace/probes/internal/perfring"
)

const (
	// samplePeriod is in the thread's own CPU time.
	samplePeriod            = 20 * time.Millisecond
	sampledStack, ringPages = 8 << 10, 16
	// perf's numbers for x86-64's bp, sp and ip are 6, 7 and 8.
	sampledRegisters = 1<<6 | 1<<7 | 1<<8
)

// A sampler finds where a running thread is, of which /proc says nothing. NVIDIA's driver spins as it waits, so
// that is most waits. The kernel's timer notes the thread's registers as a profiler's does, and stops nothing.
type sampler struct{ ring *perfring.Ring }

func newSampler(tid int) (*sampler, error) {
	ring, err := perfring.OpenThread(unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_TASK_CLOCK, Sample: uint64(samplePeriod),
		Sample_type:      unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER,
		Sample_regs_user: sampledRegisters, Sample_stack_user: sampledStack,
	}, tid, ringPages)
	if err != nil {
		return nil, err
	}
	return &sampler{ring}, nil
}

// moments returns the samples since the last call.
func (s *sampler) moments() (all []moment) {
	s.ring.Drain(0, func(r perfring.Record) {
		if m, ok := momentOf(r); ok {
			all = append(all, m)
		}
	})
	return all
}

func momentOf(r perfring.Record) (m moment, ok bool) {
	// The body is the ABI, the three registers, the size of the copy, the copy, and how much of it is filled.
	const header = 5 * 8
	if r.Type != unix.PERF_RECORD_SAMPLE || len(r.Body) < header+8 {
		return m, false
	}
	word := func(at int) uint64 { return binary.NativeEndian.Uint64(r.Body[at:]) }
	m.registers.Set(cfi.BP, word(8))
	m.registers.Set(cfi.SP, word(16))
	m.registers.Set(cfi.PC, word(24))
	top := r.Body[header : len(r.Body)-8]
	m.top = slices.Clone(top[:min(word(len(r.Body)-8), uint64(len(top)))])
	return m, true
}
