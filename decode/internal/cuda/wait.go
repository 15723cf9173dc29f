package cuda

import (
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// A recordedEvent is where a CUDA event was last put.
type recordedEvent struct {
	mark job.Mark
	time int64
	// graph is set if the stream was being captured. A stream that waits for the event joins in.
	graph *job.Graph
}

func (d *Decoder) recordEvent(h job.Hit) {
	s := d.process.Stream(h, record.HandleStream)
	recorded := recordedEvent{time: h.Time()}
	if s.Capturing() {
		recorded.graph = s.Graph
	} else {
		recorded.mark = s.MarkNow(h.On)
	}
	d.events.Put(h.OrZero(record.HandleEvent), recorded)
}

func (d *Decoder) streamWait(h job.Hit) {
	s, recorded := d.process.Stream(h, record.HandleStream), d.events[h.OrZero(record.HandleEvent)]
	switch {
	case s == nil || s.Capturing():
	case recorded.graph != nil:
		s.Graph = recorded.graph
	default:
		s.WaitFor(recorded.mark, h)
	}
}

func (d *Decoder) sync(h job.Hit) {
	e := d.process.NewEvent(event.KindWait, h.Function.Name, h)
	var marks []job.Mark
	s := d.process.Stream(h, record.HandleStream)
	if s != nil {
		s.Label(e)
		marks = []job.Mark{s.MarkNow(h.On)}
	} else if handle, ok := h.Get(record.HandleEvent); ok {
		marks = []job.Mark{d.events[handle].mark}
	} else {
		marks = d.process.ContextMarks(h.On)
	}
	d.process.Await(h, e, func(e *job.Pending, outcome job.Outcome, _ job.Hit) {
		if outcome == job.Succeeded {
			d.stopCapturing(s) // a stream that is being captured cannot be waited for
		}
		if outcome == job.Succeeded || outcome == job.MovedOn {
			d.process.Done(marks...)
		}
		d.process.Emit(e)
	})
}

// query takes a poll that succeeded. It gives no event, since the host did not wait.
func (d *Decoder) query(h job.Hit) {
	entered := int64(h.OrZero(record.QueryEntered))
	if entered < d.process.BackSince(record.Polls) {
		return // these are the arguments of an earlier poll, whose return was not seen
	}
	if s := d.process.Stream(h, record.HandleStream); s != nil {
		d.process.Done(s.MarkAt(entered, h.On))
	} else if recorded := d.events[h.OrZero(record.HandleEvent)]; recorded.time <= entered {
		d.process.Done(recorded.mark)
	}
}
