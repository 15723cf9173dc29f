package job

import (
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

const (
	// maxLate is some seconds' worth of a machine's kernels.
	maxLate = 1 << 16
	// maxLateWait is long because CUPTI keeps a record until all the work in its buffer has ended.
	maxLateWait = 30 * time.Second
)

// late is what is known of work whose device times come apart from its launch, and often after the
// wait that bounds it.
type late struct {
	// awaited says that span is yet to come.
	awaited bool
	span    event.Optional[event.Span]
	parts   Parts
}

// Parts are the riders of a kernel that are timed one by one.
type Parts interface {
	// Final reports whether there is no point in waiting for more. The kernel was done by doneBy, unless
	// that is 0.
	Final(doneBy int64) bool
	// Apply gives what is known to the kernel and its riders, as they leave.
	Apply(kernel *Pending, doneBy int64)
}

// lateWork has left its stream's queue, and waits for its times or behind work that does.
type lateWork struct {
	work          *Pending
	since, doneBy int64
}

func (e *Pending) makeLate() *late {
	if e.late == nil {
		e.late = new(late)
	}
	return e.late
}

// AwaitSpan holds the work back until Process.GiveSpan is called, or for a limited time.
func (e *Pending) AwaitSpan() { e.makeLate().awaited = true }

// GiveUpSpan undoes AwaitSpan.
func (e *Pending) GiveUpSpan() { e.makeLate().awaited = false }

// AwaitParts holds a kernel back until its parts are final.
func (e *Pending) AwaitParts(parts Parts) { e.makeLate().parts = parts }

// GiveSpan gives work that has ended the span that it is to leave with. The caller must not touch the
// work again.
func (p *Process) GiveSpan(work *Pending, span event.Span) {
	l := work.makeLate()
	l.awaited, l.span = false, event.Some(span)
	p.Finished(work)
}

// Finished says that some work has ended, and so all that was before it in its stream.
func (p *Process) Finished(work *Pending) {
	s := work.stream
	if s == nil {
		return
	}
	if work.queued {
		n := slices.IndexFunc(s.entries(), func(e entry) bool { return e.work == work }) + 1
		if s.ambiguous() {
			s.expire(n)
		} else {
			p.Done(Mark{s, s.start + uint64(n)})
		}
	}
	s.release(0)
}

// Insert emits work that was timed without having been queued, behind what its stream holds back. The
// stream may be nil.
func (p *Process) Insert(s *Stream, work *Pending) {
	if s == nil {
		p.Emit(work)
		return
	}
	work.Stream = s.name
	s.leave(work, 0)
	p.job.limitLate()
}

// leave takes work that is no longer in the queue. It was done by doneBy, unless that is 0.
func (s *Stream) leave(work *Pending, doneBy int64) {
	work.queued = false
	job := s.process.job
	if work.late == nil && len(s.late) == 0 {
		s.process.Emit(work)
		return
	}
	s.late = append(s.late, lateWork{work, job.Now, doneBy})
	job.late++
}

// release emits the work that need not be held back any longer, and in any case the first force.
func (s *Stream) release(force int) {
	p := s.process
	var was, batch uint64
	for ; len(s.late) > 0; force-- {
		held := s.late[0]
		if force <= 0 && !held.isFinal() && p.job.Now-held.since < int64(maxLateWait) {
			return
		}
		s.late[0], s.late = lateWork{}, s.late[1:]
		p.job.late--
		p.applyLate(held.work, held.doneBy)
		// Other events may have come between this work and the rest of its batch.
		span := &held.work.Span
		if span.Batch != was {
			if was, batch = span.Batch, 0; was != 0 {
				batch = p.NewBatch()
			}
		}
		span.Batch = batch
		p.Emit(held.work)
	}
}

func (w lateWork) isFinal() bool {
	l := w.work.late
	return l == nil || !l.awaited && (l.parts == nil || l.parts.Final(w.doneBy))
}

func (p *Process) applyLate(work *Pending, doneBy int64) {
	l := work.late
	if l == nil {
		return
	}
	if l.span.OK {
		work.Span = l.span.Value
	}
	if l.parts != nil {
		l.parts.Apply(work, doneBy)
	}
	if l.awaited && doneBy != 0 && work.Span.Timing != event.Device {
		p.Note(record.NoteInfo{
			Code:    "cupti_times_missing",
			Message: "some work has no device times: its call failed, or CUPTI's record of it was lost or came too late",
		})
	}
}

// limitLate lets the oldest work of the longest stream go, if too much is held back.
func (j *Job) limitLate() {
	for j.late > maxLate {
		j.longestStream(func(s *Stream) int { return len(s.late) }).release(maxLate / 64)
	}
}
