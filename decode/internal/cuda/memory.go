package cuda

import (
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

func (d *Decoder) alloc(h job.Hit) {
	e := d.process.NewEvent(event.KindAlloc, h.Function.Name, h)
	e.Bytes, e.Direction = h.Optional(record.MemoryBytes), place(h)
	d.process.Stream(h, record.MemoryStream).Label(e)
	rows := h.Optional(record.MemoryRows)
	d.process.Await(h, e, func(e *job.Pending, outcome job.Outcome, result job.Hit) {
		if outcome == job.Succeeded {
			e.Address = result.Optional(record.AllocatedAddress)
			if rows.OK {
				e.Bytes = job.Product(rows, result.Optional(record.AllocatedPitch))
			}
		}
		d.process.Allocated(e)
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
	d.process.Freeing(e)
	d.process.Await(h, e, d.process.EmitWhenEnded)
}
