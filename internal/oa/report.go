package oa

import (
	"encoding/binary"
	"fmt"

	"github.com/gtrace/gtrace/internal/counter"
)

// Format is I915_OA_FORMAT_A32u40_A4u32_B8_C8.
const Format = 10

// The kernel's types of record, and the sizes of a header and of a record with one report.
const (
	typeSample     = 1
	typeReportLost = 2
	typeBufferLost = 3

	headerSize = 8
	sampleSize = headerSize + 256
)

var little = binary.LittleEndian

// A Context is the hardware's id for whoever has the render engine.
type Context uint32

// NoContext stands for a report that has no valid one.
const NoContext Context = 0xffffffff

// String returns the context's VGPU where its owner is not known.
func (c Context) String() string {
	if c == NoContext {
		return counter.Idle
	}
	return fmt.Sprintf("%#x", uint32(c))
}

// A report is one snapshot of the counters, which run on through all contexts.
type report struct {
	context           Context
	timestamp, clocks uint32
	// a holds the first of the 40-bit A counters.
	a [15]uint64
}

func header(record []byte) (kind uint32, size int) {
	return little.Uint32(record), int(little.Uint16(record[6:]))
}

// parse reads a record of sampleSize bytes.
func (p Platform) parse(record []byte) report {
	const lowWords, highBytes = 16, 160
	b := record[headerSize:]
	r := report{context: p.context(little.Uint32(b), little.Uint32(b[8:])), timestamp: little.Uint32(b[4:]), clocks: little.Uint32(b[12:])}
	for i := range r.a {
		r.a[i] = uint64(b[highBytes+i])<<32 | uint64(little.Uint32(b[lowWords+4*i:]))
	}
	return r
}

// context goes by the id alone on generation 12, as Intel's tools do: its valid bit is not relied on.
func (p Platform) context(flags, id uint32) Context {
	const validOnGen8, validLater, idBeforeGen11 = 1 << 25, 1 << 16, 1<<21 - 1
	switch {
	case Context(id) == NoContext,
		p.Generation == 8 && flags&validOnGen8 == 0,
		p.Generation > 8 && p.Generation < 12 && flags&validLater == 0:
		return NoContext
	case p.Generation < 11:
		return Context(id & idBeforeGen11)
	}
	return Context(id)
}

// between returns what was counted from one report to the next, in which each counter may have wrapped once.
func (p Platform) between(earlier, later *report) Totals {
	sum := func(first, last int) (total uint64) {
		for i := first; i <= last; i++ {
			total += (later.a[i] - earlier.a[i]) & (1<<40 - 1)
		}
		return total
	}
	t := Totals{
		Ticks: uint64(later.timestamp - earlier.timestamp), Clocks: uint64(later.clocks - earlier.clocks),
		Busy: sum(0, 0), Threads: sum(1, 6), Active: sum(7, 7), Stall: sum(8, 8),
	}
	if p.Generation >= 12 {
		t.Active, t.Stall = sum(7, 10), sum(11, 14)
	}
	return t
}

// adjacent reports whether two reports are so close that the clock count, at up to 2.1 GHz, cannot
// have wrapped twice.
func (p Platform) adjacent(earlier, later *report) bool {
	return uint64(later.timestamp-earlier.timestamp) <= 2*p.TimestampHz
}
