package rocm

import (
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// advance takes a reading of a queue's read index that was made between two times.
func (d *Decoder) advance(q *queue, read uint64, after, by int64) {
	if read <= q.read {
		q.stillAt = max(q.stillAt, after)
		return
	}
	known := q.end()
	d.reach(q, read-1)
	pending := q.pending()
	for index := max(q.read, q.base); index < read; index++ {
		i := int(index - q.base)
		s, before := &pending[i], &q.previous
		if i > 0 {
			before = &pending[i-1]
		}
		if index >= known { // its doorbell has yet to be seen
			s.rung = q.stillAt
		}
		// The packets that one reading finds gone share the time since the reading before it.
		from := min(max(q.stillAt, s.rung, before.taken), by)
		s.takenAfter, s.taken, s.takenBy = q.stillAt, from+(by-from)/int64(read-index+1), by
		d.firmware.weigh(before, s)
		for j := i - 1; s.ordered && j >= 0 && pending[j].endedBy == 0; j-- {
			pending[j].endedBy = by
		}
	}
	q.read, q.stillAt = read, max(q.stillAt, after)
}

// firmware weighs whether the read index passes a kernel as it starts or as it ends, which HSA leaves
// open. The packet that is seen to linger at the head of a queue tells: a kernel with nothing to wait
// for, or the barrier behind one.
type firmware struct{ atStart, atEnd int64 }

func (f *firmware) weigh(before, s *slot) {
	// One stall must not outweigh all else.
	const most = int64(2 * time.Millisecond)
	lingered := min(s.takenAfter-max(s.rung, before.takenBy), most)
	switch {
	case lingered <= 0:
	case s.kernel && before.idle:
		f.atEnd += lingered
	case s.idle && before.kernel && s.rung <= before.takenBy:
		f.atStart += lingered
	}
}

// estimate returns the span of the kernel at a queue's head from the progress of the read index. The
// guess depends on the firmware. Its error does not: it reaches as far as either kind allows.
func (d *Decoder) estimate(q *queue) event.Span {
	s, next := &q.pending()[0], &slot{}
	if len(q.pending()) > 1 && q.pending()[1].ordered {
		next = &q.pending()[1]
	}
	nextSpan, nextIsTimed := next.signal.span(next.floor)
	atStart := d.firmware.atStart > d.firmware.atEnd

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
	}
}
