package input

import (
	"errors"

	"github.com/gtrace/gtrace/decode"
	"github.com/gtrace/gtrace/internal/clocks"
	"github.com/gtrace/gtrace/internal/event"
)

// A source is one capture of a merge.
type source struct {
	*decode.Reader
	path, host string
	// aligned is the position, own, on the common clock.
	own, aligned int64

	// These are set once it is decoded ahead. Two batches take turns.
	full, empty chan *batch
	current     *batch
	taken       int
}

// A batch is some events, and the position after each. An error may follow them.
type batch struct {
	events    []event.Event
	positions []int64
	err       error
}

func (s *source) locate(alignment clocks.Alignment) { s.aligned = alignment.Move(s.host, s.own) }

// unit names the parts that are whole or missing in a file that was cut short.
func (s *source) unit() string {
	if s.SinceBoot() {
		return "record"
	}
	return "segment"
}

// decodeAhead gives decoding cores of its own, and lets each capture of a merge keep its tables in the cache for
// a while. The details that an event points to are its own, so a shallow copy will do.
func (s *source) decodeAhead(size int, stop <-chan struct{}) {
	s.full, s.empty = make(chan *batch, 1), make(chan *batch, 1)
	s.current = new(batch)
	s.empty <- new(batch)
	go func() {
		for more := true; more; {
			select {
			case <-stop:
				return
			case b := <-s.empty:
				b.fill(s.Reader, size)
				more = b.err == nil || errors.Is(b.err, decode.ErrDamaged)
				s.full <- b
			}
		}
	}()
}

func (b *batch) fill(from *decode.Reader, size int) {
	b.events, b.positions, b.err = b.events[:0], b.positions[:0], nil
	for len(b.events) < size {
		var e *event.Event
		if e, b.err = from.Read(); b.err != nil {
			return
		}
		b.events, b.positions = append(b.events, *e), append(b.positions, from.Position())
	}
}

// next returns an event, and the position after it. Only damage may be followed by another call.
func (s *source) next() (*event.Event, int64, error) {
	if s.current == nil {
		e, err := s.Read()
		return e, s.Position(), err
	}
	for s.taken == len(s.current.events) {
		if err := s.current.err; err != nil {
			s.current.err = nil
			return nil, s.own, err
		}
		used := s.current
		s.current, s.taken = <-s.full, 0
		s.empty <- used
	}
	s.taken++
	return &s.current.events[s.taken-1], s.current.positions[s.taken-1], nil
}
