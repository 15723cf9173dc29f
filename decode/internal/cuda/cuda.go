// Package cuda says what the records of NVIDIA's driver and runtime mean.
package cuda

import (
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/record"
)

// A Decoder decodes one process's records.
type Decoder struct {
	process  *job.Process
	observer func(Launch)

	notedCaller bool
	// announced holds, by thread, the runtime's word of the launch that it is about to make.
	announced job.Table[uint32, announcement]
	events    job.Table[uint64, recordedEvent]
	// graphs holds graphs and executable graphs, by handle.
	graphs job.Table[uint64, *job.Graph]
	// capturing lists the graphs that are still being captured.
	capturing []*job.Graph
}

// New returns a Decoder that shows each launch to an observer before it is queued.
func New(process *job.Process, observer func(Launch)) *Decoder {
	return &Decoder{
		process: process, observer: observer, announced: job.Table[uint32, announcement]{},
		events: job.Table[uint64, recordedEvent]{}, graphs: job.Table[uint64, *job.Graph]{},
	}
}

// Decode takes one record.
func (d *Decoder) Decode(h job.Hit) {
	d.process.UsesGPU()
	switch h.Kind() {
	case record.RuntimeLaunch:
		d.announce(h)
	case record.Launch:
		d.launch(h)
	case record.Copy:
		d.copy(h)
	case record.Alloc:
		d.alloc(h)
	case record.Free:
		d.free(h)
	case record.Sync:
		d.sync(h)
	case record.Query:
		d.query(h)
	case record.EventRecord:
		d.recordEvent(h)
	case record.StreamWait:
		d.streamWait(h)
	case record.CaptureBegin:
		d.beginCapture(h)
	case record.CaptureEnd:
		d.endCapture(h)
	case record.GraphInstantiate:
		d.graphs.Put(h.OrZero(record.HandleExecutable), d.graphs[h.OrZero(record.HandleGraph)])
	case record.GraphLaunch:
		d.replay(h)
	case record.Destroy:
		d.destroy(h)
	}
}

func (d *Decoder) destroy(h job.Hit) {
	if s := d.process.Stream(h, record.HandleStream); s != nil {
		s.Destroy()
	}
	delete(d.events, h.OrZero(record.HandleEvent))
	delete(d.graphs, h.OrZero(record.HandleGraph))
	delete(d.graphs, h.OrZero(record.HandleExecutable))
}

// Cancel forgets what a lost record could have changed.
func (d *Decoder) Cancel() {
	clear(d.announced)
	clear(d.events)
	clear(d.graphs)
	for _, graph := range d.capturing {
		graph.Uncertain = true
	}
}

// Shed forgets what calls that are no longer seen could change.
func (d *Decoder) Shed(groups record.Groups) {
	if groups.Has(record.Work) {
		clear(d.announced)
	}
	if groups.Has(record.StreamOrder) {
		clear(d.events)
	}
}

// End has nothing to do: all that is pending is in the process's streams and open calls.
func (d *Decoder) End() {}
