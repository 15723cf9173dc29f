package rocm

import (
	"cmp"
	"slices"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// maxCopies is far above what a copy engine's ring holds.
const maxCopies = 1 << 14

// A transfer is a copy that goes on after its call has returned.
type transfer struct {
	// event is nil once it has been emitted.
	event    *job.Pending
	signal   *completion
	returned bool
}

func (d *Decoder) copy(h job.Hit) (*job.Pending, job.Ending) {
	e := d.process.NewEvent(event.KindCopy, h.Function.Name, h)
	e.Bytes = job.Product(h.Optional(record.AgentCopyWidth), h.Optional(record.AgentCopyHeight), h.Optional(record.AgentCopyDepth))
	engine := d.describeEnds(e, h)
	if s := d.HIP.scopes[h.On.ID]; s != nil {
		s.label(e)
		s.work++
	}
	handle := h.OrZero(record.AgentCopySignal)
	if handle == 0 {
		return e, d.process.EmitWhenEnded
	}
	t := &transfer{event: e, signal: d.await(handle, h.Time(), engine)}
	t.signal.transfer, t.signal.timed = t, true
	return e, func(e *job.Pending, outcome job.Outcome, _ job.Hit) {
		t.returned = true
		if outcome != job.Succeeded && outcome != job.MovedOn {
			// HIP tries again in another way, with the same signal.
			if d.signals[handle] == t.signal && t.signal.earlier == nil {
				delete(d.signals, handle)
			}
			d.emitCopy(t)
			return
		}
		// The call only queued it, and was no wait.
		e.HostDuration = event.Optional[int64]{}
		if d.finishCopy(t); t.event != nil {
			d.hold(t)
		}
	}
}

// describeEnds says where a copy goes, and returns the GPU whose engine makes it, or nil.
func (d *Decoder) describeEnds(e *job.Pending, h job.Hit) *job.GPU {
	from, to := h.OrZero(record.AgentCopyFrom), h.OrZero(record.AgentCopyTo)
	source, _ := d.process.Devices.Place(cmp.Or(from, h.OrZero(record.AgentCopyBy)))
	destination, _ := d.process.Devices.Place(to)
	engine := cmp.Or(source, destination)
	if engine != nil {
		e.GPU = engine.Name
	}
	e.From, e.To = d.placeName(from), d.placeName(to)

	// HIP may name one GPU as both ends, to choose the engine.
	stated := h.Optional(record.AgentCopyDirection)
	if s := d.HIP.scopes[h.On.ID]; s != nil && !stated.OK && from == to {
		stated, e.From, e.To = s.direction, "", ""
	}
	if e.Direction = directionName(stated); e.Direction != "" {
		ends := map[byte]string{'H': event.Host, 'D': e.GPU}
		e.From, e.To = ends[e.Direction[0]], ends[e.Direction[3]]
	} else {
		e.Direction = directionBetween(e.From, e.To)
	}
	return engine
}

func directionName(direction event.Optional[uint64]) string {
	names := [...]string{record.HostToHost: "HtoH", record.HostToDevice: "HtoD", record.DeviceToHost: "DtoH", record.DeviceToDevice: "DtoD"}
	if !direction.OK || direction.Value >= uint64(len(names)) {
		return ""
	}
	return names[direction.Value]
}

func directionBetween(from, to string) string {
	switch {
	case from == "" || to == "":
		return ""
	case from == event.Host && to == event.Host:
		return "HtoH"
	case from == event.Host:
		return "HtoD"
	case to == event.Host:
		return "DtoH"
	case from == to:
		return "DtoD"
	}
	return "PtoP"
}

func (d *Decoder) hold(t *transfer) {
	for len(d.copies) > 0 && (d.copies[0].event == nil || len(d.copies) >= maxCopies) {
		d.emitCopy(d.copies[0])
		d.copies = d.copies[1:]
	}
	d.copies = append(d.copies, t)
}

// finishCopy emits a copy once its call has returned and its signal is done, in either order.
func (d *Decoder) finishCopy(t *transfer) {
	if t.returned && t.signal.doneBy != 0 && !t.signal.lacksClock() {
		d.emitCopy(t)
	}
}

func (d *Decoder) emitCopy(t *transfer) {
	e, c := t.event, t.signal
	if e == nil {
		return
	}
	// Unless copies are being profiled, the signal has the times of some earlier work.
	if span, ok := c.span(c.queued); ok && span.End() > c.queued {
		e.Span = span
	} else if c.doneBy != 0 && !e.Status.OK {
		e.Span = event.Span{Timing: event.Bound, Start: e.Time, Duration: max(c.doneBy-e.Time, 0), Batch: d.process.NewBatch()}
	}
	t.event = nil
	d.process.Emit(e)
}

// expireCopies emits those that are done, and those that began no later than a time, as they stand.
func (d *Decoder) expireCopies(began int64) {
	d.copies = slices.DeleteFunc(d.copies, func(t *transfer) bool {
		if t.signal.queued <= began || t.signal.doneBy != 0 && d.process.Now()-t.signal.doneBy > int64(patience) {
			d.emitCopy(t)
		}
		return t.event == nil
	})
}
