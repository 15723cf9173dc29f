// Package python says what the records of Python's garbage collector and of PyTorch's DataLoader mean.
package python

import (
	"maps"
	"slices"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/record"
)

// maxOpen bounds the threads that are in a collection, and those in a DataLoader.
const maxOpen = 4096

// A Decoder decodes one process's records.
type Decoder struct {
	collector collector
	loader    loader
}

// New returns a Decoder.
func New(process *job.Process) *Decoder {
	return &Decoder{
		collector: collector{process: process, open: map[uint32]collection{}},
		loader:    loader{process: process, open: map[uint32]*job.Pending{}, stacks: map[string][]string{}},
	}
}

// Decode takes one record.
func (d *Decoder) Decode(h job.Hit) {
	switch h.Kind() {
	case record.GCStart:
		d.collector.start(h)
	case record.GCEnd:
		d.collector.end(h)
	case record.LoaderEnter:
		d.loader.enter(h)
	case record.LoaderLeave:
		d.loader.leave(h)
	case record.LoaderLost:
		d.loader.lose(h)
	}
}

// Cancel says that records of the probes were lost. The DataLoader's come another way.
func (d *Decoder) Cancel() { d.collector.abandonAll() }

// End emits what is open as unfinished.
func (d *Decoder) End() {
	d.collector.finish()
	d.loader.finish()
}

// threadsOf puts threads in an order that is the same in every replay.
func threadsOf[T any](open map[uint32]T) []uint32 { return slices.Sorted(maps.Keys(open)) }
