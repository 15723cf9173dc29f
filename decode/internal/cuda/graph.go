package cuda

import (
	"slices"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

func (d *Decoder) beginCapture(h job.Hit) {
	if s := d.process.Stream(h, record.HandleStream); s != nil {
		d.stopCapturing(s)
		s.Graph = new(job.Graph)
		d.capturing = append(d.capturing, s.Graph)
	}
}

func (d *Decoder) endCapture(h job.Hit) {
	d.graphs.Put(h.OrZero(record.HandleGraph), d.stopCapturing(d.process.Stream(h, record.HandleStream)))
}

// stopCapturing ends the capture that a stream is in, and returns its graph if all of it was seen.
func (d *Decoder) stopCapturing(s *job.Stream) *job.Graph {
	if !s.Capturing() {
		return nil
	}
	s.Graph.Ended = true
	d.capturing = slices.DeleteFunc(d.capturing, func(g *job.Graph) bool { return g == s.Graph })
	if s.Graph.Uncertain {
		return nil
	}
	return s.Graph
}

func (d *Decoder) replay(h job.Hit) {
	e := d.process.NewEvent(event.KindGraph, h.Function.Name, h)
	d.process.Replays = true
	if graph := d.graphs[h.OrZero(record.HandleExecutable)]; graph != nil {
		e.Count = event.Some(graph.Nodes)
	} else if !d.process.CUPTI {
		d.process.Note(record.NoteInfo{
			Code:    "graph_contents_unknown",
			Message: "a graph was replayed whose capture was not seen, so the kernels and collectives in it are unknown",
			Cure:    "add --inject, or have the probes in before the job's first step",
		})
	}
	d.process.Submit(d.process.Stream(h, record.HandleStream), h.On, e)
}
