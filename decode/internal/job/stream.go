package job

import (
	"fmt"
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/record"
)

const (
	// maxQueued is far above the thousand or so launches that a driver lets each stream hold.
	maxQueued = 1 << 16
	// maxWait is NCCL's usual timeout. Work that no wait has bounded by then leaves without a span.
	maxWait        = 10 * time.Minute
	maxIdleStreams = 4096
)

// The handles that stand for a default stream.
const (
	nullStream      = 0
	legacyStream    = 1
	perThreadStream = 2
)

type streamKey struct {
	handle uint64
	// thread is set for a thread's own stream.
	thread uint32
}

// A Stream holds the work that has been launched on it and is not yet known to be done.
type Stream struct {
	// GPU is known once NCCL has used the stream, or CUPTI has timed some of its work.
	GPU string
	// Graph is set while the stream's work goes into a graph.
	Graph *Graph

	process *Process
	key     streamKey
	name    string
	// queue[head:] are the entries from position start on.
	queue []entry
	head  int
	start uint64
	// late has left the queue, and is held back for its device times.
	late []lateWork
	// observedUntil is the end of the stream's last observed span.
	observedUntil int64
	// reach is how far the wait that is being worked out covers the stream.
	reach uint64
}

// A Graph is what has been captured into one.
type Graph struct {
	// Nodes counts its kernels and copies.
	Nodes uint64
	Ended bool
	// Uncertain says that its end may have been lost, so its streams' work may or may not run.
	Uncertain bool
}

// An entry is some work, or a wait for a mark on another stream.
type entry struct {
	work   *Pending
	after  Mark
	queued int64
	// by made the call. For work, hits is how many that thread had had by then.
	by   *Thread
	hits uint64
}

// Stream returns the stream whose handle is in a field, or nil if the field is absent.
func (p *Process) Stream(h Hit, f record.Field) *Stream {
	handle, ok := h.Get(f)
	if !ok {
		return nil
	}
	key := streamKey{handle: handle}
	if handle == perThreadStream || handle == nullStream && h.Function.Flags&record.CallPerThread != 0 {
		key = streamKey{perThreadStream, h.On.ID}
	} else if handle == nullStream {
		key.handle = legacyStream
	}
	s := p.streams[key]
	if s == nil {
		s = &Stream{process: p, key: key, name: key.String()}
		p.streams[key], p.allStreams = s, append(p.allStreams, s)
	}
	return s
}

func (k streamKey) String() string {
	switch k.handle {
	case legacyStream:
		return "default"
	case perThreadStream:
		return fmt.Sprintf("per-thread %d", k.thread)
	}
	return fmt.Sprintf("%#x", k.handle)
}

// Label says on an event that it concerns this stream, which may be nil.
func (s *Stream) Label(e *Pending) {
	if s != nil {
		e.Stream, e.Captured = s.name, e.Captured || s.Capturing() && !s.Graph.Uncertain
		if e.GPU == "" && !s.ambiguous() {
			e.GPU = s.GPU
		}
	}
}

// Capturing reports whether the stream's work goes into a graph.
func (s *Stream) Capturing() bool { return s != nil && s.Graph != nil && !s.Graph.Ended }

// Submit queues work until a wait bounds it. Work that may not run is emitted at once.
func (p *Process) Submit(s *Stream, by *Thread, work *Pending) {
	s.Label(work)
	if s.Capturing() {
		s.Graph.Nodes++
	}
	if s == nil || work.Captured || s.Capturing() {
		p.Emit(work)
		return
	}
	work.stream, work.queued = s, true
	s.push(entry{work: work, queued: p.job.Now, by: by, hits: by.hits})
}

// WaitFor makes the stream's later work depend on a mark.
func (s *Stream) WaitFor(m Mark, h Hit) {
	if m.stream != nil && m.stream != s && m.position > m.stream.start {
		s.push(entry{after: m, queued: h.Time(), by: h.On})
	}
}

func (s *Stream) entries() []entry { return s.queue[s.head:] }

func (s *Stream) push(e entry) {
	if s.head > len(s.queue)/2 {
		n := copy(s.queue, s.entries())
		clear(s.queue[n:])
		s.queue, s.head = s.queue[:n], 0
	}
	s.queue = append(s.queue, e)
	job := s.process.job
	if job.queued++; job.queued > maxQueued {
		longest := job.longestStream(func(s *Stream) int { return len(s.entries()) })
		longest.expire(min(len(longest.entries()), maxQueued/64))
		longest.process.noteExpiry()
	}
	job.limitLate()
}

// pop removes the first n entries, and returns them until the stream is next changed.
func (s *Stream) pop(n int) []entry {
	popped := s.entries()[:n]
	s.head, s.start = s.head+n, s.start+uint64(n)
	s.process.job.queued -= n
	return popped
}

// expire lets the first n entries go without a bound.
func (s *Stream) expire(n int) {
	for _, e := range s.pop(n) {
		if e.work != nil {
			s.leave(e.work, 0)
		}
	}
}

// Destroy forgets a stream, whose handle may be reused. The driver lets its work finish, and an
// event that was recorded on it can still bound that.
func (s *Stream) Destroy() {
	if s.key.handle > perThreadStream {
		delete(s.process.streams, s.key)
	}
}

func (j *Job) longestStream(length func(*Stream) int) (longest *Stream) {
	for _, p := range j.processes {
		for _, s := range p.allStreams {
			if longest == nil || length(s) > length(longest) {
				longest = s
			}
		}
	}
	return longest
}

func (p *Process) sweepStreams() {
	crowded := len(p.streams) > maxIdleStreams
	p.allStreams = slices.DeleteFunc(p.allStreams, func(s *Stream) bool {
		for len(s.entries()) > 0 && p.missesWaits() && p.job.Now-s.entries()[0].queued > int64(maxWaitWhileShed) {
			s.expire(1)
		}
		for len(s.entries()) > 0 && p.job.Now-s.entries()[0].queued > int64(maxWait) {
			if s.entries()[0].work != nil {
				p.noteExpiry()
			}
			s.expire(1)
		}
		s.release(0)
		if len(s.entries())+len(s.late) > 0 || s.Capturing() {
			return false
		}
		// A stream that once had a long queue would keep its memory for good.
		s.queue, s.head, s.late = nil, 0, nil
		if crowded && p.streams[s.key] == s {
			delete(p.streams, s.key)
		}
		return p.streams[s.key] != s
	})
}

func (p *Process) noteExpiry() {
	if p.missesWaits() {
		return
	}
	p.Note(record.NoteInfo{
		Code: "no_wait",
		Message: fmt.Sprintf("some work has no span, because the job was not seen to wait for it within %d launches or %.0f minutes",
			maxQueued, maxWait.Minutes()),
	})
}
