package profiler

import (
	"strings"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// activity takes a record of ROCr's or HIP's. Those of the other domains are calls on the host.
func (d *Decoder) activity(h job.Hit) {
	c, ok := commandOf(h)
	if !ok {
		return
	}
	e := d.newActivity(c, h.OrZero(record.ActivityBegin), h.OrZero(record.ActivityEnd))
	if id := h.OrZero(record.ActivityCorrelation); id != 0 {
		e.Activity.Correlation = event.Some(id)
	}
	// ROCr's copies all say device 0 and queue 0.
	if h.OrZero(record.ActivityDomain) == record.DomainHIPOps {
		e.Activity.Device, e.Activity.Queue = h.Optional(record.ActivityDevice), h.Optional(record.ActivityQueue)
	}
	if c.work == kernel {
		e.Name = kernelName(string(h.Tail()))
	} else if size := h.OrZero(record.ActivityDetail); c.work == copying && size != 0 && h.Kind() != record.ProfilerActivity {
		e.Bytes = event.Some(size)
	}
	d.process.Emit(e)
}

type namedKernel struct {
	handle uint64
	name   string
}

type dispatch struct{ kernel, device, queue, begin, end uint64 }

// dispatch takes a kernel that rocprofiler has timed itself.
func (d *Decoder) dispatch(h job.Hit) {
	now := dispatch{
		h.OrZero(record.DispatchKernel), h.OrZero(record.DispatchDevice), h.OrZero(record.DispatchQueue),
		h.OrZero(record.DispatchBegin), h.OrZero(record.DispatchEnd),
	}
	// With counters for each die of a GPU, one dispatch has a record for each.
	if now == d.lastDispatch {
		return
	}
	d.lastDispatch = now
	e := d.newActivity(byOp[record.OpDispatch], now.begin, now.end)
	e.Activity.Device, e.Activity.Queue = event.Some(now.device), event.Some(now.queue)
	if named := d.named[h.On.ID]; named.handle == now.kernel {
		e.Name = kernelName(named.name)
	}
	d.process.Emit(e)
}

func (d *Decoder) newActivity(c command, begin, end uint64) *job.Pending {
	d.process.UsesGPU()
	e := d.process.NewFact(event.KindActivity, c.name, d.process.Now())
	e.Direction, e.Activity = c.direction, &event.Activity{Work: c.work}
	if begin <= end && d.onOurClock(begin) && d.onOurClock(end) {
		e.Time, e.Span = int64(begin), event.Span{Timing: event.Device, Start: int64(begin), Duration: int64(end - begin)}
	} else {
		d.process.Note(record.NoteInfo{
			Code:    "activity_untimed",
			Message: "some of the profiler's records have no span, because their times are blank or not on the host's boot clock",
		})
	}
	return e
}

func kernelName(symbol string) string {
	if symbol == "" {
		return unknownKernel
	}
	// rocprofiler names a kernel by its descriptor.
	return job.Demangle(strings.TrimSuffix(symbol, ".kd"))
}
