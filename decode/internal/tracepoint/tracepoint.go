// Package tracepoint says what the tracepoints of AMD's driver mean.
package tracepoint

import (
	"slices"
	"strings"
	"time"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

const (
	// maxOpen is well above the threads that a job has in the driver at once.
	maxOpen = 1024
	// patience is how long a start waits for its end. A restore of all of a GPU's memory takes seconds.
	patience = 5 * time.Minute
)

// A Decoder decodes one process's records.
type Decoder struct {
	process *job.Process
	// open holds the starts that have not ended, oldest first.
	open []start
	// brokenUntil ends the last time in which hits were lost.
	brokenUntil int64
}

// A start is ended by the task that made it.
type start struct {
	task  uint64
	event *job.Pending
}

// New returns a Decoder.
func New(process *job.Process) *Decoder { return &Decoder{process: process} }

// Decode takes one record.
func (d *Decoder) Decode(h job.Hit) {
	switch h.Kind() {
	case record.Tracepoint:
		d.hit(h)
	case record.TracepointBreak:
		d.brokenUntil = max(d.brokenUntil, h.TimeIn(record.TracepointUntil))
		d.Cancel()
	case record.TracepointLost:
		d.lost(h)
	}
}

func (d *Decoder) hit(h job.Hit) {
	hit, task, at := record.ParseTracepointHit(h.Tail()), h.OrZero(record.TracepointTask), h.TimeIn(record.TracepointTime)
	switch h.OrZero(record.TracepointPhase) {
	case record.PhaseStart:
		hit.Name = strings.TrimSuffix(hit.Name, record.StartSuffix)
		d.begin(start{task, d.newEvent(h, hit)})
	case record.PhaseEnd:
		hit.Name = strings.TrimSuffix(hit.Name, record.EndSuffix)
		e := d.take(task, hit.Name)
		if e == nil { // it began before the attach, or its start was lost
			d.process.Emit(d.newEvent(h, hit))
			return
		}
		e.Span = event.Span{Timing: event.Observed, Start: e.Time, Duration: max(at-e.Time, 0)}
		addValues(&e.Event, hit.Values)
		d.process.Emit(e)
	default:
		d.process.Emit(d.newEvent(h, hit))
	}
}

func (d *Decoder) newEvent(h job.Hit, hit record.TracepointHit) *job.Pending {
	e := d.process.NewFact(event.KindKFD, nameOf(hit.Name), h.TimeIn(record.TracepointTime))
	e.Driver = &event.DriverEvent{Tracepoint: hit.Name}
	if tid, ok := h.Get(record.TracepointThread); ok {
		e.TID, e.Thread = int(uint32(tid)), d.process.Thread(uint32(tid)).Name
	}
	addValues(&e.Event, hit.Values)
	return e
}

func (d *Decoder) begin(s start) {
	// The driver leaves out the end on some paths of failure.
	if earlier := d.take(s.task, s.event.Driver.Tracepoint); earlier != nil {
		d.giveUp(earlier)
	}
	if s.event.Time <= d.brokenUntil {
		d.process.Emit(s.event) // the next end may be that of a later start, which was lost
		return
	}
	if len(d.open) == maxOpen {
		d.giveUp(d.open[0].event)
		d.open = slices.Delete(d.open, 0, 1)
	}
	d.open = append(d.open, s)
}

func (d *Decoder) take(task uint64, tracepoint string) *job.Pending {
	i := slices.IndexFunc(d.open, func(s start) bool { return s.task == task && s.event.Driver.Tracepoint == tracepoint })
	if i < 0 {
		return nil
	}
	e := d.open[i].event
	d.open = slices.Delete(d.open, i, i+1)
	return e
}

// giveUp gives no duration, since a start with no end may have failed at once.
func (d *Decoder) giveUp(e *job.Pending) {
	e.Unfinished = true
	d.process.Emit(e)
}

func (d *Decoder) lost(h job.Hit) {
	since := h.TimeIn(record.TracepointTime)
	e := d.process.NewFact(event.KindLost, "tracepoints lost", since)
	e.Count = h.Optional(record.TracepointCount)
	e.HostDuration = event.Some(max(h.TimeIn(record.TracepointUntil)-since, 0))
	if h.Process() == 0 {
		e.Message = "the kernel's ring for the driver's tracepoints was full; it holds those of all the machine's processes"
		e.Cure = "give gtrace more processor time"
	} else {
		e.Message, e.Cure = "the driver's tracepoints came faster than the capture was written", "write the capture to a faster disk"
	}
	d.process.Emit(e)
}

// Sweep gives up the starts that have waited too long.
func (d *Decoder) Sweep() {
	for len(d.open) > 0 && d.process.Now()-d.open[0].event.Time > int64(patience) {
		d.giveUp(d.open[0].event)
		d.open = d.open[1:]
	}
}

// Cancel emits the open starts without a span.
func (d *Decoder) Cancel() {
	for _, s := range d.open {
		d.process.Emit(s.event)
	}
	d.open = nil
}

// End emits the open starts as unfinished.
func (d *Decoder) End() {
	for _, s := range d.open {
		d.giveUp(s.event)
	}
	d.open = nil
}
