package rocm

import (
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// memoryCall takes a call that allocates, frees, shares or copies memory. Some of those functions
// do their work through another, which is then not counted again.
func (d *Decoder) memoryCall(h job.Hit) {
	if d.inMemoryCall[h.On.ID] {
		return
	}
	var e *job.Pending
	var ending job.Ending
	switch h.Kind() {
	case record.PoolAlloc:
		e, ending = d.alloc(h)
	case record.PoolFree:
		e, ending = d.free(h)
	case record.Access:
		e, ending = d.access(h)
	default:
		e, ending = d.copy(h)
	}
	thread := h.On.ID
	d.inMemoryCall[thread] = true
	d.process.Await(h, e, func(e *job.Pending, outcome job.Outcome, result job.Hit) {
		delete(d.inMemoryCall, thread)
		ending(e, outcome, result)
	})
}

// placeName returns what an event calls the owner of an agent or a pool, or "".
func (d *Decoder) placeName(handle uint64) string {
	switch gpu, known := d.process.Devices.Place(handle); {
	case gpu != nil:
		return gpu.Name
	case known:
		return event.Host
	}
	return ""
}

func (d *Decoder) alloc(h job.Hit) (*job.Pending, job.Ending) {
	e := d.process.NewEvent(event.KindAlloc, h.Function.Name, h)
	e.Bytes = h.Optional(record.PoolBytes)
	if gpu, known := d.process.Devices.Place(h.OrZero(record.PoolHandle)); gpu != nil {
		e.Direction, e.GPU = "device", gpu.Name
	} else if known {
		e.Direction = "host"
	}
	return e, func(e *job.Pending, outcome job.Outcome, result job.Hit) {
		if outcome == job.Succeeded {
			e.Address = result.Optional(record.AllocatedAddress)
		}
		d.process.Allocated(e)
		d.process.Emit(e)
	}
}

func (d *Decoder) free(h job.Hit) (*job.Pending, job.Ending) {
	e := d.process.NewEvent(event.KindFree, h.Function.Name, h)
	e.Address = h.Optional(record.PoolAddress)
	d.process.Freeing(e)
	return e, d.process.EmitWhenEnded
}

// access makes an event for each agent. Only the first has the call's duration.
func (d *Decoder) access(h job.Hit) (*job.Pending, job.Ending) {
	var events []*job.Pending
	agents := min(h.OrZero(record.AccessAgentCount), record.MaxAccessAgents)
	for i := range max(agents, 1) {
		e := d.process.NewEvent(event.KindAccess, h.Function.Name, h)
		e.Address, e.Bytes = h.Optional(record.AccessAddress), h.Optional(record.AccessBytes)
		if i < agents {
			e.To = d.placeName(h.OrZero(record.AccessAgents + record.Field(i)))
		}
		if e.To != event.Host {
			e.GPU = e.To
		}
		events = append(events, e)
	}
	return events[0], func(first *job.Pending, _ job.Outcome, _ job.Hit) {
		status := first.Status
		for _, e := range events {
			e.Status = status
			d.process.Emit(e)
		}
	}
}
