package top

import (
	"slices"

	"github.com/gtrace/gtrace/internal/event"
)

// A rank is a process that uses a GPU.
type rank struct {
	process                            *event.Process
	waiting, collecting, loading, busy cover
	// stack is that of its latest call that has one, which was made at stackAt.
	stack   []string
	stackAt int64
	// These are the latest times at which something was so, or 0.
	kernelsShedAt, waitsShedAt, timedAt, untimedAt, endedAt int64
}

func usesGPU(e *event.Event) bool {
	switch e.Kind {
	case event.KindKernel, event.KindCollective, event.KindGraph, event.KindCopy, event.KindWait:
		return true
	}
	return e.Shed() != nil
}

func holdsHostUp(e *event.Event) bool {
	return e.Waits() || e.Kind == event.KindGC || e.Kind == event.KindRange && e.Name == event.DataLoader
}

func (r *rank) add(e *event.Event) {
	r.process = e.Process
	end := e.Time + e.HostDuration.Value
	if len(e.Stack) > 0 && e.Time >= r.stackAt {
		r.stack, r.stackAt = e.Stack, e.Time
	}
	switch {
	case e.Waits():
		r.waiting.add(e.Time, end)
	case e.Kind == event.KindGC:
		r.collecting.add(e.Time, end)
	case e.Kind == event.KindRange && e.Name == event.DataLoader:
		r.loading.add(e.Time, end)
	case e.Kind == event.KindProcess:
		r.endedAt = end
	case e.Kind == event.KindLost:
		if slices.Contains(e.Shed(), event.ShedKernels) {
			r.kernelsShedAt = end
		}
		if slices.Contains(e.Shed(), event.ShedWaits) {
			r.waitsShedAt = end
		}
	}
	// A collective's time is within its kernel's, and so is a product's.
	if e.Kind != event.KindKernel && e.Kind != event.KindCopy && e.Kind != event.KindMemset {
		return
	}
	if e.Span.Timing == event.Device {
		r.busy.add(e.Span.Start, e.Span.End())
		r.timedAt = max(r.timedAt, e.Span.End())
	} else if e.Kind == event.KindKernel {
		r.untimedAt = max(r.untimedAt, e.Time)
	}
}
