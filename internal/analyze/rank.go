package analyze

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/stall"
)

const maxLaunchers = 64

// A rank is one process.
type rank struct {
	process *event.Process
	works   bool
	gpu     string
	// severalGPUs would make its spans those of no one GPU.
	severalGPUs bool
	shedWaits   bool
	// detachedAt ends a capture of it, until an event shows that there is a later one.
	detachedAt int64
	// launchers are the threads whose waits hold up later work.
	launchers []int
	members   map[*comm]*member
	kernels   kernelTimes
	// kernel is the latest with device times, until the next event shows whether it carried collectives.
	kernel event.Optional[timedWork]

	// spans have not been swept. The latest of some may yet be extended, and are counted from 1.
	spans                               []span
	latestUnsure, latestCall, latestRun int
	latestLaunch                        uint64
	timeline
}

type timedWork struct {
	span
	name   string
	launch uint64
}

func (a *Analysis) take(r *rank, e *event.Event) {
	if r.kernel.OK {
		r.takeKernel(e.Kind == event.KindCollective && e.Launch != 0 && e.Launch == r.kernel.Value.launch)
	}
	if r.detachedAt != 0 && e.Time > r.detachedAt && e.TID != 0 && e.Kind != event.KindState {
		r.spans = append(r.spans, span{start: r.detachedAt, end: e.Time, activity: unseen})
		a.steps.skip(r, e.Time-r.detachedAt)
		r.detachedAt = 0
	}
	switch e.Kind {
	case event.KindProcess:
		r.detachedAt = cmp.Or(r.detachedAt, e.Time+e.HostDuration.Value)
	case event.KindKernel, event.KindCopy, event.KindMemset, event.KindGraph, event.KindCollective:
		if !e.Status.OK {
			a.takeWork(r, e)
		}
		if e.Kind == event.KindCopy {
			r.takeWait(e)
		}
	case event.KindWait, event.KindAlloc, event.KindFree: // the driver may wait for the GPU in any of these
		r.takeWait(e)
		a.steps.add(r, e)
	case event.KindGC:
		r.takeHostTime(e, collecting)
	case event.KindRange:
		if e.Name == event.DataLoader {
			r.takeHostTime(e, loading)
		}
		a.steps.add(r, e)
	case event.KindKFD:
		if stall.Is(e) {
			start, end := stall.Extent(e)
			r.spans = append(r.spans, span{start: start, end: end, activity: migrating})
		}
	case event.KindLost:
		if shed := e.Shed(); shed == nil || slices.Contains(shed, event.ShedWaits) {
			r.spans, r.shedWaits = append(r.spans, span{start: e.Time, end: e.Time + e.HostDuration.Value, activity: unseen}), r.shedWaits || shed != nil
		} else if slices.Contains(shed, event.ShedKernels) {
			r.takeHostTime(e, kernelsUnseen)
		}
	}
}

func (r *rank) takeHostTime(e *event.Event, doing activity) {
	if e.HostDuration.Value > 0 {
		r.spans = append(r.spans, span{start: e.Time, end: e.Time + e.HostDuration.Value, activity: doing, stack: e.Stack})
	}
}

// A watchdog's wait holds up nothing. Work is reported after its wait, so at first any thread counts.
func (r *rank) takeWait(e *event.Event) {
	if len(r.launchers) == 0 || len(r.launchers) == maxLaunchers || slices.Contains(r.launchers, e.TID) {
		r.takeHostTime(e, waiting)
	}
}

func (a *Analysis) takeWork(r *rank, e *event.Event) {
	if !r.works {
		r.works = true
		a.working++
	}
	if e.TID != 0 && len(r.launchers) < maxLaunchers && !slices.Contains(r.launchers, e.TID) {
		r.launchers = append(r.launchers, e.TID)
	}
	if e.GPU != "" && e.GPU != r.gpu {
		r.gpu, r.severalGPUs = e.GPU, r.gpu != ""
	}
	a.steps.add(r, e)
	switch {
	case e.Kind == event.KindCollective:
		a.takeCollective(r, e)
	case e.Span.Timing == event.Device:
		r.kernel = event.Some(timedWork{span{start: e.Span.Start, end: e.Span.End(), called: e.Time, stack: e.Stack}, e.Name, e.Launch})
	case e.Span.Timing != event.Untimed:
		r.kernels.unsure++
		r.takeUnsure(e)
	}
}

// The kernels of a graph's collectives are known only by their names.
func (r *rank) takeKernel(hasRiders bool) {
	k := &r.kernel.Value
	if r.kernel.OK, k.activity = false, communicating; !hasRiders && !isCollectiveKernel(k.name) {
		k.activity = computing
		r.kernels.add(k)
	}
	r.spans = append(r.spans, k.span)
}

func isCollectiveKernel(name string) bool {
	const front = 16 // room for "void " or "lib"
	name = name[:min(len(name), front)]
	return strings.Contains(name, "nccl") || strings.Contains(name, "rccl") || strings.Contains(name, "msccl")
}

// takeUnsure makes one span of all the work that one wait has bounded.
func (r *rank) takeUnsure(e *event.Event) {
	if r.latestUnsure > 0 {
		if s := &r.spans[r.latestUnsure-1]; s.start <= e.Time && e.Time <= s.end {
			s.end = max(s.end, e.Span.End())
			return
		}
	}
	r.spans = append(r.spans, span{start: e.Time, end: e.Span.End(), called: e.Time, activity: unsure, stack: e.Stack})
	r.latestUnsure = len(r.spans)
}

// excuseWake hides the call in which NCCL sets up its timers, which is gtrace's doing and not the rank's. That
// call's own times may be missing or refused, and it then shows only as a first call that is slow to launch.
func (r *rank) excuseWake(m *member, e *event.Event) {
	const slowLaunch = int64(10 * time.Millisecond)
	timed, carrier := e.Collective.Timed != nil, &r.kernel.Value
	stalled := e.Launch != 0 && e.Launch == carrier.launch && carrier.called-e.Time > slowLaunch
	if !m.woken && timed || !m.called && stalled {
		r.spans = append(r.spans, span{start: e.Time, end: e.Span.Start + 1, activity: unseen})
	}
	m.called, m.woken = true, m.woken || timed
}

func (a *Analysis) takeCollective(r *rank, e *event.Event) {
	a.bandwidth.add(e)
	call := span{start: e.Time, end: max(e.Time, e.Span.End()), called: e.Time, activity: calling, timing: e.Span.Timing, stack: e.Stack}
	if operation, compared := operationOf(e.Name); compared {
		if call.member = a.memberOf(r, e); call.member != nil {
			call.match, call.operation, call.bytes = e.Collective.Match, operation, e.Bytes.Value
		}
	}
	if call.member != nil {
		r.excuseWake(call.member, e)
	}
	run := call
	run.start, run.activity = e.Span.Start, communicating

	// A group's collectives run in any order within their kernel, so they arrive as one.
	if r.latestCall > 0 && e.Launch != 0 && e.Launch == r.latestLaunch {
		if first := &r.spans[r.latestCall-1]; first.member == call.member && first.timing == call.timing {
			first.join(call)
			if call.timing == event.Device {
				r.spans[r.latestRun-1].join(run)
			}
			return
		}
	}
	r.spans = append(r.spans, call)
	r.latestCall, r.latestLaunch = len(r.spans), e.Launch
	if call.timing == event.Device {
		r.spans = append(r.spans, run)
		r.latestRun = len(r.spans)
	}
}
