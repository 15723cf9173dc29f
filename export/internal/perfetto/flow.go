package perfetto

import "github.com/gtrace/gtrace/internal/event"

// newLaunchFlow returns the flow from a call to its span. It returns 0 if there is no span, or if
// clocks that differ put the span first: Perfetto draws arrows forwards in time only.
func (w *Writer) newLaunchFlow(e *event.Event) uint64 {
	if e.Span.Timing == event.Untimed || e.Span.Start < e.Time {
		return 0
	}
	w.lastFlow++
	return w.lastFlow
}

// replayFlow returns the flow that a graph's replay shares with its nodes, which have its thread and
// time. Perfetto chains them by their starts. Its top bits keep it apart from the other flows.
func replayFlow(p *process, e *event.Event) uint64 {
	if e.TID == 0 || e.Replayed && e.Span.Start < e.Time {
		return 0
	}
	const odd = 0x9e3779b97f4a7c15
	return ((p.uuid<<32^uint64(e.TID))*odd+uint64(e.Time))&(1<<62-1) | 1<<62
}

// matchFlow returns the flow that all ranks of a collective share. Perfetto chains them by start
// time, so nothing has to be remembered about ranks that come late or never. The top bit keeps it
// apart from the flows of launches.
func matchFlow(match uint64) uint64 {
	if match == 0 {
		return 0
	}
	return match | 1<<63
}
