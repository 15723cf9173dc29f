package perfetto

import (
	"cmp"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

// drawProduct draws a gemm or an attention around its launches and, if it was timed, on a row beside
// its kernels'. A bound would only repeat their "in flight" span.
func (w *Writer) drawProduct(p *process, e *event.Event) {
	w.enc.args.set(e, &shownByTrack)
	if e.Name != "" {
		w.enc.args.extra("function", annotationStringIID, w.enc.strings.value(e.Name))
	}
	named := *e
	named.Name = text.ProductOf(e).String()
	if e.Span.Timing != event.Device && e.Span.Timing != event.Observed {
		w.drawCall(p, &named, 0)
		return
	}
	span := slice{start: e.Span.Start, end: e.Span.End(), kind: e.Kind, name: named.Name, flowEnd: w.newLaunchFlow(e)}
	w.drawCall(p, &named, span.flowEnd)
	if rate := e.TFLOPS(); rate.OK {
		w.label = append(w.label[:0], joinName(named.Name, text.Rate(rate.Value)+" TFLOPS")...)
		span.label = w.label
	} else if e.Span.Timing == event.Observed {
		span.mark = markObserved
	}
	p.slices++
	w.productRow(p, e).draw(w.enc, &span)
}

// productRow has a name that sorts next to the rows of the kernels.
func (w *Writer) productRow(p *process, e *event.Event) *flatRow {
	const title = "products"
	if p.hasQueues {
		return w.gpuRow(p, e.GPU, title, event.Optional[uint64]{})
	}
	stream := "GPU stream " + cmp.Or(e.Stream, "unknown")
	row, isNew := w.gpuRows.get(gpuRowKey{process: p.uuid, gpu: e.GPU, title: stream})
	if isNew {
		*row = flatRow{name: text.Valid(joinName(joinName(stream, e.GPU), title)), parent: p.uuid}
	}
	return row
}
