// Package job holds what the decoders of all libraries share: the traced processes with their
// threads, names and streams, and the events that wait there to become complete.
//
// Its times are those of the records. They become Unix times as an event is emitted.
package job

import (
	"github.com/gtrace/gtrace/internal/event"
)

// A Job is the state of one capture's decoding. The zero Job is ready for use.
type Job struct {
	// Stopped is when the probes stopped recording calls, which is a while before an agent has sent its last.
	Stopped event.Optional[int64]
	// Now is the time of the latest record.
	Now int64
	// ToUnix is added to a time to make it a Unix time.
	ToUnix int64
	// Host is the same for all of a capture.
	Host string

	processes []*Process
	// queued counts the entries in all streams, and late the work that they hold back.
	queued, late int
	serials      uint64

	ready []*Pending
	taken int
	spare []*Pending
}

// maxSpare keeps one burst of events from holding its memory for good.
const maxSpare = 1 << 13

// A Pending is an event that is not complete yet. It is reused once it has been read.
type Pending struct {
	event.Event
	// Riders are the collectives that a kernel carries. Those with no span of their own share its.
	Riders []*Pending
	// Progress is set for work whose progress the host may show.
	Progress *Progress
	// PartOf is set for a kernel that a library launched for one of its own calls.
	PartOf *Whole
	// Unseen marks a kernel whose launch had no probe. It only takes its riders through their stream.
	Unseen bool

	// serial tells this use from others, and is 0 once the event has been emitted.
	serial uint64
	// stream is set once the work has been submitted, and queued while it is among the entries.
	stream *Stream
	queued bool
	late   *late
}

// A Ref refers to an event until it is emitted. The zero Ref refers to none.
type Ref struct {
	event  *Pending
	serial uint64
}

// Ref returns a reference to the event.
func (e *Pending) Ref() Ref { return Ref{e, e.serial} }

// Get returns the event, or nil.
func (r Ref) Get() *Pending {
	if r.event == nil || r.event.serial != r.serial {
		return nil
	}
	return r.event
}

// On returns the stream to which the work has been submitted, or nil.
func (e *Pending) On() *Stream { return e.stream }

// Progress holds the first and last times at which part of some work was seen to finish.
type Progress struct{ First, Last int64 }

// NewEvent returns an event that belongs to no process.
func (j *Job) NewEvent(kind event.Kind, name string, time int64) *Pending {
	var e *Pending
	if n := len(j.spare); n > 0 {
		e, j.spare = j.spare[n-1], j.spare[:n-1]
		*e = Pending{}
	} else {
		e = new(Pending)
	}
	j.serials++
	e.Kind, e.Name, e.Time, e.serial = kind, name, time, j.serials
	return e
}

// Emit makes an event ready to be read. The caller must not touch it again.
func (j *Job) Emit(e *Pending) {
	if e.Process == nil {
		e.Host = j.Host
	}
	e.Time += j.ToUnix
	if e.Span.Timing != event.Untimed {
		e.Span.Start += j.ToUnix
	}
	if e.Collective != nil && e.Collective.Timed != nil {
		shift(e.Collective.Timed, j.ToUnix)
	}
	j.ready = append(j.ready, e)
}

func shift(times *event.ChannelTimes, by int64) {
	times.Planned += by
	for i := range times.Channels {
		c := &times.Channels[i]
		c.Start, c.StartSeen, c.StopSeen = c.Start+by, c.StartSeen+by, c.StopSeen+by
	}
}

// Take returns the next event that is ready, or nil, and whether it is the last one for now. It is
// valid until the Job is next used.
func (j *Job) Take() (_ *event.Event, last bool) {
	if j.taken == len(j.ready) {
		j.ready, j.taken = j.ready[:0], 0
		return nil, true
	}
	e := j.ready[j.taken]
	j.taken++
	if len(j.spare) < maxSpare {
		j.spare = append(j.spare, e)
	}
	return &e.Event, j.taken == len(j.ready)
}

func (j *Job) watchedSince(time int64) int64 {
	if j.Stopped.OK {
		return max(j.Stopped.Value-time, 0)
	}
	return j.Now - time
}

// A Table is a map that forgets all that it holds when it is full. It is for facts whose loss
// makes a field absent, and never wrong.
type Table[K comparable, V any] map[K]V

// maxTableSize is well above what a real job keeps alive of any one kind of handle.
const maxTableSize = 1 << 16

// Put sets a key's value.
func (t Table[K, V]) Put(key K, value V) {
	if len(t) >= maxTableSize {
		clear(t)
	}
	t[key] = value
}
