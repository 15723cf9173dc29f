package job

import (
	"cmp"

	"github.com/gtrace/gtrace/internal/event"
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
	bytes      uint64
	place, gpu string
}

var counterNames = map[string]string{"device": "gpu_memory", "host": "pinned_memory", "managed": "managed_memory"}

func newMemory() memory { return memory{live: map[uint64]allocation{}, totals: map[string]int64{}} }

// ForgetMemory says that an allocation or a free may have gone unseen.
func (p *Process) ForgetMemory() {
	clear(p.memory.live)
	p.memory.totals = nil
}

// Allocated counts an allocation whose call has ended, if enough is known of it.
func (p *Process) Allocated(e *Pending) {
	if !e.Address.OK || !e.Bytes.OK || e.Direction == "" || e.Captured {
		return
	}
	if len(p.memory.live) >= maxAllocations {
		p.ForgetMemory()
	}
	p.takeAllocation(e.Address.Value) // its free was not seen
	p.memory.live[e.Address.Value] = allocation{e.Bytes.Value, e.Direction, e.GPU}
	p.countMemory(e.Direction, int64(e.Bytes.Value))
}

// Freeing counts a free as its call begins, since another thread can be given the address before that
// has returned. It gives the event what is known of the allocation.
func (p *Process) Freeing(e *Pending) {
	if e.Captured {
		return
	}
	if a, ok := p.takeAllocation(e.Address.Value); ok {
		e.Bytes, e.Direction, e.GPU = event.Some(a.bytes), a.place, cmp.Or(e.GPU, a.gpu)
	}
}

func (p *Process) takeAllocation(address uint64) (allocation, bool) {
	a, ok := p.memory.live[address]
	if ok {
		delete(p.memory.live, address)
		p.countMemory(a.place, -int64(a.bytes))
	}
	return a, ok
}

func (p *Process) countMemory(place string, bytes int64) {
	if p.memory.totals == nil {
		return
	}
	p.memory.totals[place] += bytes
	// The records of two threads can be a little out of time order, and a counter's samples must not.
	p.memory.sampled = max(p.memory.sampled+1, p.Now())
	e := p.NewFact(event.KindCounter, counterNames[place], p.memory.sampled)
	e.Value, e.Unit = float64(p.memory.totals[place]), "bytes"
	p.Emit(e)
}

// Product returns the size of something from its dimensions, if all are known.
func Product(factors ...event.Optional[uint64]) event.Optional[uint64] {
	result := uint64(1)
	for _, f := range factors {
		if !f.OK {
			return event.Optional[uint64]{}
		}
		result *= f.Value
	}
	return event.Some(result)
}
