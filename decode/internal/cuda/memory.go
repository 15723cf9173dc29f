package cuda

import (
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// maxAllocations is above the pieces that a caching allocator maps on the largest GPU.
const maxAllocations = 1 << 17

// memory follows the allocations that were made since the attach. A free does not say how much it
// frees, so older ones cannot be counted.
type memory struct {
	live map[uint64]allocation
	// totals holds the live bytes of each place. It is nil once they can no longer be trusted.
	totals map[string]int64
	// sampled is the time of the last sample.
	sampled int64
}

type allocation struct {
	bytes uint64
	place string
}

var counterNames = map[string]string{"device": "gpu_memory", "host": "pinned_memory", "managed": "managed_memory"}

func (m *memory) giveUp() {
	clear(m.live)
	m.totals = nil
}

func (d *Decoder) alloc(h job.Hit) {
	e := d.process.NewEvent(event.KindAlloc, h.Function.Name, h)
	e.Bytes, e.Direction = h.Optional(record.MemoryBytes), place(h)
	d.process.Stream(h, record.MemoryStream).Label(e)
	rows := h.Optional(record.MemoryRows)
	d.process.Await(h, e, func(e *job.Pending, outcome job.Outcome, result job.Hit) {
		if outcome == job.Succeeded {
			e.Address = result.Optional(record.AllocatedAddress)
			if rows.OK {
				e.Bytes = product(rows, result.Optional(record.AllocatedPitch))
			}
		}
		if e.Address.OK && e.Bytes.OK && e.Direction != "" && !e.Captured {
			if len(d.memory.live) >= maxAllocations {
				d.memory.giveUp()
			}
			d.release(e.Address.Value) // its free was not seen
			d.memory.live[e.Address.Value] = allocation{e.Bytes.Value, e.Direction}
			d.count(e.Direction, int64(e.Bytes.Value))
		}
		d.process.Emit(e)
	})
}

func place(h job.Hit) string {
	if location, ok := h.Get(record.MemoryLocation); ok && location == record.LocationDevice {
		return "device"
	} else if ok {
		return "host"
	}
	switch h.OrZero(record.MemoryPlace) {
	case record.InDevice:
		return "device"
	case record.InHost:
		return "host"
	case record.InManaged:
		return "managed"
	}
	return ""
}

func (d *Decoder) free(h job.Hit) {
	e := d.process.NewEvent(event.KindFree, h.Function.Name, h)
	e.Address = h.Optional(record.MemoryAddress)
	d.process.Stream(h, record.MemoryStream).Label(e)
	// Another thread can be given the address before this call has returned.
	if !e.Captured {
		if a, ok := d.release(e.Address.Value); ok {
			e.Bytes, e.Direction = event.Some(a.bytes), a.place
		}
	}
	d.process.Await(h, e, d.process.EmitWhenEnded)
}

func (d *Decoder) release(address uint64) (allocation, bool) {
	a, ok := d.memory.live[address]
	if ok {
		delete(d.memory.live, address)
		d.count(a.place, -int64(a.bytes))
	}
	return a, ok
}

func (d *Decoder) count(place string, bytes int64) {
	if d.memory.totals == nil {
		return
	}
	d.memory.totals[place] += bytes
	// The records of two threads can be a little out of time order, and a counter's samples must not.
	d.memory.sampled = max(d.memory.sampled+1, d.process.Now())
	e := d.process.NewFact(event.KindCounter, counterNames[place], d.memory.sampled)
	e.Value, e.Unit = d.memory.totals[place], "bytes"
	d.process.Emit(e)
}
