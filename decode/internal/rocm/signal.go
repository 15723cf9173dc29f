package rocm

import (
	"time"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

const (
	// clockError allows for the driver being interrupted between its readings of the two clocks.
	clockError = int64(20 * time.Microsecond)
	// Times that are further out than clockSlack are those of other work.
	clockSlack = int64(time.Millisecond)
)

// A completion is one use of a completion signal, by a packet or a copy.
type completion struct {
	queued int64
	gpu    *job.GPU
	// One of queue and transfer is set.
	queue    *queue
	transfer *transfer
	// earlier is a use of the same signal that was not done when this one began. A signal has room for
	// one pair of times, so neither of them gets it.
	earlier *completion
	uses    int
	// timed says that the GPU is to write its times, and abandoned that they will not be read.
	timed, abandoned bool

	doneBy int64
	ticks  [2]uint64
	// host is ROCr's own conversion of the ticks, or 0.
	host [2]int64
}

// await begins a use of a signal.
func (d *Decoder) await(handle uint64, now int64, gpu *job.GPU) *completion {
	// Some programs give one signal to every packet, and never let it reach 0.
	const maxUses = 1024
	c := &completion{queued: now, gpu: gpu}
	if earlier := d.signals[handle]; earlier != nil {
		earlier.abandoned, c.abandoned = true, true
		if earlier.uses < maxUses {
			c.earlier, c.uses = earlier, earlier.uses+1
		}
	}
	d.signals.Put(handle, c)
	return c
}

func (d *Decoder) signal(h job.Hit) {
	handle := h.OrZero(record.SignalHandle)
	c := d.signals[handle]
	if c == nil {
		d.learnClock(h)
		return
	}
	// What the poller read may be from the use before.
	value, ok := h.Get(record.SignalValue)
	if began, polled := h.Get(record.SignalReadAfter); !ok || int64(value) > 0 || polled && int64(began) < c.queued {
		return
	}
	delete(d.signals, handle)
	d.done.Put(handle, c)
	if c.timed && !c.abandoned {
		c.ticks = ticksOf(h, c.transfer != nil)
		d.learnClock(h)
	}
	for c != nil {
		c.doneBy = h.Time()
		if c.transfer != nil {
			d.finishCopy(c.transfer)
		} else {
			d.drain(c.queue)
		}
		c, c.earlier = c.earlier, nil
	}
}

func ticksOf(h job.Hit, isCopy bool) [2]uint64 {
	if end := h.OrZero(record.SignalCopyEnd); isCopy && end != 0 {
		return [2]uint64{h.OrZero(record.SignalCopyStart), end}
	}
	return [2]uint64{h.OrZero(record.SignalStart), h.OrZero(record.SignalEnd)}
}

// learnClock takes the times that ROCr has worked out for the job. The poller may have seen the signal
// done before the job asked.
func (d *Decoder) learnClock(h job.Hit) {
	host := [2]int64{int64(h.OrZero(record.SignalHostStart)), int64(h.OrZero(record.SignalHostEnd))}
	c := d.done[h.OrZero(record.SignalHandle)]
	if c == nil || host[0] == 0 || host[0] < c.queued-clockSlack || host[1] > h.Time()+clockSlack || c.ticks != ticksOf(h, c.transfer != nil) {
		return
	}
	if c.host = host; c.gpu != nil {
		c.gpu.Clock.Learn(c.ticks[0], host[0])
		c.gpu.Clock.Learn(c.ticks[1], host[1])
	}
}

// lacksClock reports whether there are ticks that cannot be converted.
func (c *completion) lacksClock() bool {
	return c.ticks[1] != 0 && c.host[0] == 0 && (c.gpu == nil || !c.gpu.Clock.Known())
}

// span returns the GPU's own times, if they fit work that began after a floor. The completion may be nil.
func (c *completion) span(floor int64) (event.Span, bool) {
	if c == nil || c.ticks[0] == 0 || c.ticks[1] < c.ticks[0] || c.lacksClock() {
		return event.Span{}, false
	}
	start, end := c.host[0], c.host[1]
	if start == 0 {
		start, end = c.gpu.Clock.Time(c.ticks[0]), c.gpu.Clock.Time(c.ticks[1])
	}
	return event.Span{Timing: event.Device, Start: start, Duration: end - start},
		start >= floor-clockSlack && end >= start && end <= c.doneBy+clockSlack
}
