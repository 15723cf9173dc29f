package job

import (
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// launchTime is how long a call is allowed for reaching its stream. A probe fires before that, so
// the wait of another thread that shares the stream can slip in between, and not cover the call.
// With no limit, the last launch of a thread that then hands over would always miss its wait.
const launchTime = time.Millisecond

// A Mark is a point in a stream. What comes before it is done once a wait for it returns.
type Mark struct {
	stream   *Stream
	position uint64
}

// MarkNow returns the mark that a thread's call is sure to cover. The stream may be nil.
//
// Another thread's launch that may still be on its way is moved behind the mark, so that it alone
// waits for the next one. No earlier mark covers it, since that would have moved it too.
func (s *Stream) MarkNow(by *Thread) Mark {
	if s == nil || s.ambiguous() {
		return Mark{}
	}
	now, entries := s.process.job.Now, s.entries()
	covered := len(entries)
	for i := covered - 1; i >= 0 && now-entries[i].queued < int64(launchTime); i-- {
		if e := entries[i]; e.mayBeOnItsWay(by, now) {
			covered--
			copy(entries[i:covered], entries[i+1:])
			e.queued = now
			entries[covered] = e
		}
	}
	return Mark{s, s.start + uint64(covered)}
}

// MarkAt is MarkNow for a call that was made a while ago, and is known only now that it returns.
func (s *Stream) MarkAt(time int64, by *Thread) Mark {
	if s == nil || s.ambiguous() {
		return Mark{}
	}
	entries := s.entries()
	covered := len(entries)
	for i := covered - 1; i >= 0 && time-entries[i].queued < int64(launchTime); i-- {
		if e := &entries[i]; e.by != by && e.queued > time || e.mayBeOnItsWay(by, time) {
			covered = i
		}
	}
	return Mark{s, s.start + uint64(covered)}
}

// A thread's next hit shows that its launch has returned.
func (e *entry) mayBeOnItsWay(seenBy *Thread, time int64) bool {
	return e.work != nil && e.by != seenBy && e.by.hits == e.hits && time-e.work.Time < int64(launchTime)
}

// IsLast reports whether nothing comes after the mark on its stream.
func (m Mark) IsLast() bool {
	return m.stream != nil && m.position == m.stream.start+uint64(len(m.stream.entries()))
}

// ContextMarks returns the marks that a wait for the whole context covers.
func (p *Process) ContextMarks(by *Thread) []Mark {
	if p.severalGPUs {
		return nil
	}
	var marks []Mark
	for _, s := range p.allStreams {
		if len(s.entries()) > 0 {
			marks = append(marks, s.MarkNow(by))
		}
	}
	return marks
}

// UsesSeveralGPUs says that a call's context, which no probe sees, may be any of several.
func (p *Process) UsesSeveralGPUs() {
	p.severalGPUs = true
	p.Note(record.NoteInfo{
		Code:    "several_gpus",
		Message: "the process drives several GPUs, so waits for a context or a default stream bound no work",
	})
}

// ambiguous reports whether the handle stands for a stream on each of several GPUs.
func (s *Stream) ambiguous() bool { return s.process.severalGPUs && s.key.handle <= perThreadStream }

// Done gives a span to all the work before these marks, and to all that it waited for on other
// streams. That is how a collective gets its bound when the host never waits for NCCL's stream.
func (p *Process) Done(marks ...Mark) {
	var reached []*Stream
	for len(marks) > 0 {
		m := marks[len(marks)-1]
		marks = marks[:len(marks)-1]
		s := m.stream
		if s == nil || m.position <= max(s.start, s.reach) {
			continue
		}
		if s.reach <= s.start {
			s.reach, reached = s.start, append(reached, s)
		}
		for _, e := range s.entries()[s.reach-s.start : m.position-s.start] {
			if e.work == nil {
				marks = append(marks, e.after)
			}
		}
		s.reach = m.position
	}
	for _, s := range reached {
		batch := p.NewBatch()
		for _, e := range s.pop(int(s.reach - s.start)) {
			if e.work != nil {
				e.work.Span = s.span(e.work, p.job.Now)
				e.work.Span.Batch = batch
				s.leave(e.work, p.job.Now)
			}
		}
		s.release(0)
	}
}

// NewBatch returns the number for some work that shares the end of its bound.
func (p *Process) NewBatch() uint64 {
	p.batches++
	return p.batches
}

// span returns the best that is known of work that was done by a time.
func (s *Stream) span(work *Pending, doneBy int64) event.Span {
	seen := work.Progress
	if seen == nil || seen.Last == 0 {
		return event.Span{Timing: event.Bound, Start: work.Time, Duration: max(doneBy-work.Time, 0)}
	}
	// The work is taken to run from the end of the work before it to its own last progress. The
	// network thread can report late, so all that is certain is the launch and the wait.
	start := max(work.Time, min(s.observedUntil, seen.First))
	s.observedUntil = max(start, seen.Last)
	return event.Span{
		Timing: event.Observed, Start: start, Duration: s.observedUntil - start,
		Error: max(s.observedUntil-work.Time, doneBy-seen.Last),
	}
}
