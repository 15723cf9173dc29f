package blas

import (
	"slices"
	"strings"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// A product is a call that multiplies matrices.
type product struct{ *job.Whole }

func (d *Decoder) newProduct(h job.Hit, gemm *event.GEMM) *product {
	e := d.process.NewEvent(event.KindGEMM, h.Function.Name, h)
	e.GEMM = gemm
	return &product{d.process.NewWhole(e)}
}

var libraryFiles = []string{"libcublas", "librocblas", "libhipblaslt"}

// isInner reports whether a call is part of another product. Where no return is seen, only its caller tells.
func (d *Decoder) isInner(h job.Hit) bool {
	if d.process.SeesReturns() {
		return d.products[h.On.ID] != nil
	}
	caller := d.process.Address(h, record.MathCaller)
	return caller != nil && slices.ContainsFunc(libraryFiles, func(name string) bool { return strings.HasPrefix(caller.File(), name) })
}

// await gives a product the kernels that its thread launches until it returns.
func (d *Decoder) await(h job.Hit, p *product) {
	if !d.process.SeesReturns() {
		d.process.Note(record.NoteInfo{
			Code:    "gemm_without_return",
			Message: "matrix products are not linked to their kernels, because their returns cannot be probed",
			Cure:    "update the kernel",
		})
		p.End(false)
		return
	}
	thread := h.On.ID
	d.products[thread] = p
	d.process.Await(h, p.Event, func(_ *job.Pending, outcome job.Outcome, _ job.Hit) {
		delete(d.products, thread)
		// A preloaded profiler's function has called the library's own of the same name, which takes its place.
		if outcome == job.MovedOn && p.Kernels() == 0 {
			return
		}
		p.End(outcome == job.Succeeded || outcome == job.Failed)
	})
}

func (p *product) add(kernel *job.Pending) {
	p.Add(kernel)
	// The launch's own caller is a nameless place in the library, and the same for most of its kernels.
	if kernel.NamedBy == event.ByCaller || kernel.NamedBy == "" {
		kernel.Name, kernel.NamedBy = p.label(), event.ByGEMM
	}
	if len(p.Event.Stack) > 0 {
		kernel.Stack, kernel.Borrowed = p.Event.Stack, p.Event.Borrowed
	}
}

// label is like "cublasGemmEx bfloat16 TN 1x4096x512x1024".
func (p *product) label() string {
	g := p.Event.GEMM
	words := []string{p.Event.Name, g.DataType, g.Trans}
	if g.Shape.OK {
		words = append(words, g.Shape.Value.String())
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
}
