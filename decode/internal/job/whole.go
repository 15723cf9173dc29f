package job

import "github.com/gtrace/gtrace/internal/event"

// A Whole is a library's call that the GPU carries out as one or more kernels. Its event leaves once the
// call has ended and they all have left, so the bounds on kernels are bounds on wholes too.
type Whole struct {
	Event *Pending

	process *Process
	// kernels counts those that were added, and gone those that have been emitted.
	kernels, gone uint64
	span          event.Span
	ended, broken bool
}

// NewWhole returns the Whole of a call that has just begun.
func (p *Process) NewWhole(e *Pending) *Whole { return &Whole{Event: e, process: p} }

// SeesReturns reports whether calls come with their Return records.
func (p *Process) SeesReturns() bool { return !p.info.NoReturns }

// Add takes a kernel that has not been emitted yet.
func (w *Whole) Add(kernel *Pending) {
	if w.kernels++; w.kernels == 1 {
		w.Event.Launch = kernel.Launch
	}
	kernel.PartOf = w
}

// Kernels returns how many have been added.
func (w *Whole) Kernels() uint64 { return w.kernels }

// End says that no more kernels will be added. Unless they are known to be all, the event gets no count
// and no span.
func (w *Whole) End(all bool) {
	w.ended, w.broken = true, !all
	// Other events have come since its kernels, so it cannot be in their batch.
	w.span.Batch = 0
	w.emitIfDone()
}

// take notes what is known of a kernel as it leaves.
func (w *Whole) take(kernel *Pending) {
	span := kernel.Span
	if kernel.Unfinished {
		span = event.Span{}
	}
	if w.gone++; w.gone == 1 {
		w.Event.Stream, w.Event.GPU, w.Event.Captured, w.span = kernel.Stream, kernel.GPU, kernel.Captured, span
		return
	}
	start, end := min(w.span.Start, span.Start), max(w.span.End(), span.End())
	w.span = event.Span{
		Timing: min(w.span.Timing, span.Timing), Start: start, Duration: end - start,
		Error: max(w.span.Error, span.Error), Batch: span.Batch,
	}
}

func (w *Whole) emitIfDone() {
	if !w.ended || w.gone < w.kernels {
		return
	}
	if !w.broken {
		w.Event.Count = event.Some(w.kernels)
		if w.span.Timing != event.Untimed {
			w.Event.Span = w.span
		}
	}
	w.process.Emit(w.Event)
}
