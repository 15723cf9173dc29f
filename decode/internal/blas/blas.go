// Package blas says what the records of the libraries for matrix products and attention mean.
package blas

import (
	"maps"
	"slices"

	"github.com/gtrace/gtrace/decode/internal/cuda"
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/record"
)

// A Decoder decodes one process's records. Its maps are by thread.
type Decoder struct {
	process *job.Process
	// products holds the outermost calls that have not returned.
	products map[uint32]*product
	// listings holds the grouped products whose groups are still coming.
	listings map[uint32]*listing
	// passes holds the attentions whose kernels are still coming.
	passes map[uint32]*pass
}

// New returns a Decoder.
func New(process *job.Process) *Decoder {
	return &Decoder{process: process, products: map[uint32]*product{}, listings: map[uint32]*listing{}, passes: map[uint32]*pass{}}
}

// Decode takes one record.
func (d *Decoder) Decode(h job.Hit) {
	d.process.UsesGPU()
	if h.Kind() == record.GEMMGroup {
		d.group(h)
		return
	}
	d.giveUp(h.On.ID)
	if d.isInner(h) {
		return
	}
	switch h.Kind() {
	case record.GEMM:
		d.await(h, d.newProduct(h, fromArguments(h)))
	case record.Matmul:
		d.await(h, d.newProduct(h, d.fromDescriptors(h)))
	case record.GroupedGEMM:
		d.beginListing(h)
	case record.Attention:
		d.beginPass(h)
	}
}

// Launched gives a kernel to the call that its thread is in, if there is one.
func (d *Decoder) Launched(l cuda.Launch) {
	if p := d.products[l.Thread.ID]; p != nil {
		p.add(l.Kernel)
	} else if p := d.passes[l.Thread.ID]; p != nil {
		d.continuePass(p, l)
	}
}

// Sweep gives up on the passes whose launches have failed, since their threads may be gone.
func (d *Decoder) Sweep() {
	for _, thread := range slices.Sorted(maps.Keys(d.passes)) {
		if d.process.Now()-d.passes[thread].Event.Time > int64(longestPass) {
			d.giveUp(thread)
		}
	}
}

// Cancel ends the calls whose records may have been lost. Those in products end as the process's open calls.
func (d *Decoder) Cancel() {
	for _, thread := range slices.Concat(slices.Sorted(maps.Keys(d.listings)), slices.Sorted(maps.Keys(d.passes))) {
		d.giveUp(thread)
	}
}

// End emits what is pending.
func (d *Decoder) End() { d.Cancel() }

// giveUp stops waiting for the groups or the kernels of a thread's last call.
func (d *Decoder) giveUp(thread uint32) {
	if l := d.listings[thread]; l != nil {
		delete(d.listings, thread)
		l.End(false)
	}
	if p := d.passes[thread]; p != nil {
		delete(d.passes, thread)
		// It takes a kernel to confirm the shape.
		if p.Kernels() > 0 {
			p.End(false)
		}
	}
}
