package cuda

import (
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

func (d *Decoder) copy(h job.Hit) {
	e := d.process.NewEvent(event.KindCopy, h.Function.Name, h)
	e.Direction = direction(h.OrZero(record.CopyFrom), h.OrZero(record.CopyTo))
	e.Bytes = job.Product(h.Optional(record.CopyWidth), h.Optional(record.CopyHeight), h.Optional(record.CopyDepth))
	stream, thread := d.process.Stream(h, record.CopyStream), h.On
	if h.Function.Flags&record.CallReturns == 0 {
		d.process.Submit(stream, thread, e)
		return
	}

	// Of the calls with no stream argument, only a copy to the host is sure to be done on return.
	waits := h.OrZero(record.CopyBlocks) != 0 && e.Direction == "DtoH"
	before := stream.MarkNow(thread)
	d.process.Await(h, e, func(e *job.Pending, outcome job.Outcome, _ job.Hit) {
		if outcome == job.Failed {
			stream.Label(e)
			d.process.Emit(e)
			return
		}
		alone := before.IsLast()
		d.process.Submit(stream, thread, e)
		switch {
		case !waits || outcome != job.Succeeded && outcome != job.MovedOn:
		case alone:
			d.process.Done(stream.MarkNow(thread))
		default: // what other threads have queued meanwhile is not covered
			d.process.Done(before)
		}
	})
}

// direction is "" where the call leaves it to the driver to tell from the addresses.
func direction(from, to uint64) string {
	onDevice := func(place uint64) bool { return place == record.InDevice || place == record.InArray }
	switch {
	case from == record.InPeer:
		return "PtoP"
	case from == record.InHost && to == record.InHost:
		return "HtoH"
	case from == record.InHost && onDevice(to):
		return "HtoD"
	case onDevice(from) && to == record.InHost:
		return "DtoH"
	case onDevice(from) && onDevice(to):
		return "DtoD"
	}
	return ""
}
