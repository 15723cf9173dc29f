package cuda

import (
	"slices"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

func (d *Decoder) beginCapture(h job.Hit) {
	if s := d.process.Stream(h, record.HandleStream); s != nil && !s.Capturing() {
		s.Graph = new(job.Graph)
		d.capturing = append(d.capturing, s.Graph)
	}
}

func (d *Decoder) endCapture(h job.Hit) {
	var graph *job.Graph
	if s := d.process.Stream(h, record.HandleStream); s.Capturing() {
		graph, s.Graph.Ended = s.Graph, true
		d.capturing = slices.DeleteFunc(d.capturing, func(g *job.Graph) bool { return g == graph })
	}
	d.graphs.Put(h.OrZero(record.HandleGraph), graph)
}

func (d *Decoder) replay(h job.Hit) {
	e := d.process.NewEvent(event.KindGraph, h.Function.Name, h)
	if graph := d.graphs[h.OrZero(record.HandleExecutable)]; graph != nil {
		e.Count = event.Some(graph.Nodes)
	} else {
		d.process.Note(record.NoteInfo{
			Code:    "graph_contents_unknown",
			Message: "a graph was replayed whose capture was not seen, so the kernels and collectives in it are unknown",
			Cure:    "start the job with gtrace -- COMMAND",
		})
	}
	d.process.Submit(d.process.Stream(h, record.HandleStream), h.On, e)
}
