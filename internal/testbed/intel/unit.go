// Package intel makes up what Intel's GPUs and drivers would give: OA reports, files of
// i915-perf-recorder, and answers to system calls. Nothing here was captured from hardware. The
// layouts follow i915_drm.h, xe_drm.h and the sources of intel-gpu-tools.
package intel

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
)

// A GPU is a model of one.
type GPU struct {
	Name        string
	DeviceID    uint32
	Generation  int
	TimestampHz uint64
	// Subslices holds each one's mask of execution units, which come to EUs.
	Subslices []uint16
	EUs       int
	// RenderBasic is the GUID of that metric set.
	RenderBasic string
}

// The models.
var (
	Broadwell = GPU{"Broadwell", 0x1616, 8, 12_500_000, []uint16{0xff, 0xff, 0x7f}, 23, "b541bd57-0e0f-4154-b4c0-5858010a2bf7"}
	Skylake   = GPU{"Skylake", 0x1912, 9, 12_000_000, []uint16{0xff, 0xff, 0xff}, 24, "07b25942-d9fd-4fce-bd58-e29abd66b7de"}
	Broxton   = GPU{"Broxton", 0x5a85, 9, 19_200_000, []uint16{0, 0x3f, 0x3f}, 12, "22b9519a-e9ba-4c41-8b54-f4f8ca14fa0a"}
	IceLake   = GPU{"IceLake", 0x8a52, 11, 12_000_000, slices.Repeat([]uint16{0xff}, 8), 64, "e3cd52cf-c6b0-4019-b369-3bc9c75a0cbc"}
	TigerLake = GPU{"TigerLake", 0x9a49, 12, 19_200_000, slices.Repeat([]uint16{0xffff}, 6), 96, "0fc397c0-4833-492c-9ccd-4929d574d5b8"}

	GPUs = []GPU{Broadwell, Skylake, Broxton, IceLake, TigerLake}
)

// NoContext is what the kernel writes over an id that is not valid.
const NoContext = 0xffffffff

// A Step is what the GPU does from one report to the next.
type Step struct {
	Context uint32
	// Stale clears the valid bit, and leaves the id in the report.
	Stale         bool
	Ticks, Clocks uint32
	// Active and Stall are summed over the execution units.
	Busy, Active, Stall, Threads uint64
}

// Shares returns a Step at 1,000 MHz with these percentages, in which a thread starts every microsecond.
func (g GPU) Shares(context uint32, milliseconds, busy, active, stall uint64) Step {
	percent, eus := milliseconds*1e4, uint64(g.EUs)
	return Step{
		Context: context, Ticks: uint32(milliseconds * g.TimestampHz / 1000), Clocks: uint32(100 * percent),
		Busy: busy * percent, Active: active * percent * eus, Stall: stall * percent * eus, Threads: milliseconds * 1000,
	}
}

// A Unit is a GPU's OA unit. Its counters start just short of their wraps.
type Unit struct {
	GPU
	// Timestamp has all its bits, of which a report gets 32.
	Timestamp uint64
	clocks    uint32
	a         [36]uint64
	random    *rand.Rand
}

// NewUnit returns a Unit whose noise follows from the seed.
func (g GPU) NewUnit(seed uint64) *Unit {
	u := &Unit{GPU: g, Timestamp: 5<<32 | 1<<28, clocks: 1<<32 - 1000, random: rand.New(rand.NewPCG(seed, 0))}
	for i := range u.a {
		u.a[i] = 1<<(32+8*u.random.IntN(2)) - u.random.Uint64N(1<<16)
	}
	return u
}

var little = binary.LittleEndian

// The kernel's records for a loss.
var (
	ReportLost = record(2, nil)
	BufferLost = record(3, nil)
)

func record(kind uint32, body []byte) []byte {
	body = append(body, make([]byte, -len(body)&7)...)
	return append(little.AppendUint16(little.AppendUint16(little.AppendUint32(nil, kind), 0), uint16(8+len(body))), body...)
}

func pack(values ...any) (packed []byte) {
	for _, value := range values {
		packed, _ = binary.Append(packed, little, value) // all have a fixed size
	}
	return packed
}

// Run returns the record of the report at the start of each step. The last one shows only in the next report.
func (u *Unit) Run(steps ...Step) (records []byte) {
	for _, step := range steps {
		records = append(records, u.report(step)...)
		u.advance(step)
	}
	return records
}

func (u *Unit) report(next Step) []byte {
	const timer = 1 << 19
	// Each generation's report has the other's valid bit the wrong way round.
	valid, invalid := uint32(1<<16), uint32(1<<25)
	if u.Generation == 8 {
		valid, invalid = invalid, valid
	}
	if next.Stale || next.Context == NoContext {
		valid = invalid
	}
	report := pack([]uint32{timer | valid, uint32(u.Timestamp), next.Context, u.clocks})
	for _, count := range u.a {
		report = little.AppendUint32(report, uint32(count))
	}
	for _, count := range u.a[:32] {
		report = append(report, byte(count>>32))
	}
	return record(1, append(report, make([]byte, 64)...))
}

func (u *Unit) advance(step Step) {
	u.Timestamp += uint64(step.Ticks)
	u.clocks += step.Clocks
	next := 0
	spread := func(count uint64, counters int) {
		for ; counters > 1; counters, next = counters-1, next+1 {
			part := u.random.Uint64N(count + 1)
			u.a[next] += part
			count -= part
		}
		u.a[next] += count
		next++
	}
	width := 1
	if u.Generation >= 12 {
		width = 4
	}
	spread(step.Busy, 1)
	spread(step.Threads, 6)
	spread(step.Active, width)
	spread(step.Stall, width)
	spread(1<<24, len(u.a)-next) // what gtrace must not count
}
