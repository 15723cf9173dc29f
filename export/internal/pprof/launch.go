package pprof

import "github.com/gtrace/gtrace/internal/event"

const (
	maxLaunches = 1 << 14
	fusedName   = "(fused collectives)"
)

// A launch remembers where the time of a process's latest kernel went, since the collectives that
// it carried come next and span the same time.
type launch struct {
	id     uint64
	timing event.Timing
	// The total at sum includes duration.
	sum         *int64
	duration    int64
	collectives int
}

// addSpan adds e's time to sum, so that each launch counts once. A collective takes its time from
// its kernel. Nothing says how fused collectives divide theirs, so it goes to a row of its own.
func (w *Writer) addSpan(e *event.Event, sum *int64) {
	duration := e.Span.Duration
	if e.Launch == 0 || e.Process == nil {
		*sum += duration
		return
	}
	l := w.latestLaunch(e.Process.ID)
	if e.Kind != event.KindCollective || l.id != e.Launch || l.timing != e.Span.Timing {
		*l = launch{id: e.Launch, timing: e.Span.Timing, sum: sum, duration: duration}
		*sum += duration
		if e.Kind == event.KindCollective {
			l.collectives = 1
		}
		return
	}
	l.collectives++
	switch l.collectives {
	case 1:
		*l.sum -= min(l.duration, duration)
		*sum += duration
		l.sum, l.duration = sum, duration
	case 2:
		*l.sum -= l.duration
		w.samples.values(e, fusedName)[timeValue(l.timing)] += l.duration
	}
}

func (w *Writer) latestLaunch(id event.ProcessID) *launch {
	l := w.latest[id]
	if l == nil {
		// An entry matters only until the next kernel, so the table can simply start again.
		if len(w.latest) >= maxLaunches {
			clear(w.latest)
		}
		l = new(launch)
		w.latest[id] = l
	}
	return l
}

func timeValue(t event.Timing) int {
	if t == event.Device {
		return gpuTime
	}
	return observedTime
}
