package rocm

import (
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// estimate returns the span of the kernel at a queue's head from the progress of the read index. The
// guess depends on the firmware. Its error does not: it reaches as far as either kind allows.
func (d *Decoder) estimate(q *queue) event.Span {
	s, next := &q.pending()[0], &slot{}
	if len(q.pending()) > 1 && q.pending()[1].ordered {
		next = &q.pending()[1]
	}
	nextSpan, nextIsTimed := next.signal.span(next.floor)
	atStart := d.firmware.movesAtStart()

	ceiling := s.endedBy
	if s.signal != nil {
		ceiling = earlier(ceiling, s.signal.doneBy)
	}
	if nextIsTimed {
		ceiling = earlier(ceiling, nextSpan.End()+clockError)
	}
	if ceiling == 0 {
		if s.takenBy == 0 || atStart {
			return event.Span{}
		}
		ceiling = d.process.Now()
	}
	floor, start := s.floor, s.rung
	if s.ordered {
		floor, start = max(floor, q.previous.takenAfter), max(start, q.busyUntil)
	}
	floor = min(floor, ceiling)

	end := s.taken
	switch {
	case s.takenBy == 0: // only its signal has been seen
		end = start + (ceiling-start)/2
	case !atStart:
		start = max(start, q.previous.taken)
	case next.takenBy != 0 && next.rung <= max(next.takenAfter, s.taken): // it was there to wait for this one
		start, end = max(start, s.taken), next.taken
	case ceiling-floor > int64(time.Millisecond):
		return event.Span{Timing: event.Bound, Start: floor, Duration: ceiling - floor, Batch: d.process.NewBatch()}
	default:
		start = max(start, s.taken)
		end = start + (ceiling-start)/2
	}
	latest := ceiling
	if nextIsTimed {
		latest = max(floor, min(ceiling, nextSpan.Start))
	}
	start = min(max(start, floor), latest)
	end = min(max(end, start), latest)
	return event.Span{Timing: event.Observed, Start: start, Duration: end - start, Error: max(end-floor, ceiling-start)}
}

// estimateSoFar returns the span of the packet that holds up a queue, up to now.
func (d *Decoder) estimateSoFar(q *queue) event.Span {
	s := &q.pending()[0]
	floor, start := max(s.floor, q.previous.takenAfter), max(s.rung, q.busyUntil, s.taken)
	return event.Span{Timing: event.Observed, Start: start, Duration: d.process.Now() - start, Error: max(start-floor, q.movedAt-start, 0)}
}

// earlier takes two times of which either may be 0 for "not known".
func earlier(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

func (d *Decoder) noteEstimate(s *slot) {
	switch c := s.signal; {
	case c == nil || !c.timed:
		d.process.Note(record.NoteInfo{
			Code:    "no_device_times",
			Message: "the GPU timed only those kernels that had a completion signal, so the rest have estimates from the progress of their queue",
			Cure:    record.ForceProfiling,
		})
	case c.lacksClock():
		d.process.Note(record.NoteInfo{
			Code:    "no_gpu_clock",
			Message: "the GPU timed some kernels, but its clock could not be read, so they have estimates",
			Cure:    "give gtrace /dev/kfd, and the host's /sys with --sysfs",
		})
	case s.takenBy != 0:
		d.process.Note(record.NoteInfo{
			Code:    "signal_times_unread",
			Message: "some kernels have estimates although they had a completion signal: they shared it, or the job ended before it was read",
		})
	}
}
