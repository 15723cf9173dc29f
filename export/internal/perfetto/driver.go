package perfetto

import (
	"cmp"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/stall"
)

// wholeMachine stands in for the process of a driver event that has none. No real pid is negative.
var wholeMachine = &event.Process{ID: event.ProcessID{PID: -1}, Command: "AMD driver"}

// stallTitles sort after stalledTitle, which sorts after the queues.
var stallTitles = map[string]string{
	event.PageFault:     "stalls: faults",
	event.Migrate:       "stalls: migrations",
	event.QueueEviction: "stalls: evictions",
}

// shownByDriver leaves out the timing, which would pass the driver's own times off as an estimate,
// and the start as the driver counts it.
var shownByDriver = func() keySet {
	keys := shownByTrack
	keys[event.KeyTiming], keys[event.KeyError], keys[event.KeyBoottime] = true, true, true
	return keys
}()

// drawDriverEvent draws what AMD's kernel driver did, named after its cause.
func (w *Writer) drawDriverEvent(p *process, e *event.Event) {
	if stall.Is(e) {
		w.addToBurst(p, e)
	}
	span := slice{start: e.Time, end: callEnd(e), kind: e.Kind, name: cmp.Or(stall.CauseOf(e).String(), nameOf(e)), mark: callMark(e)}
	if e.Span.Timing != event.Untimed {
		span.start, span.end = extent(e)
	}
	if stall.Failed(e) {
		span.mark |= markFailed
	}
	if e.Driver != nil && e.Driver.StartUnseen {
		span.mark |= markNoStart
	}
	row := w.gpuRow(p, e.GPU, cmp.Or(stallTitles[e.Name], "driver"), event.Optional[uint64]{})
	row.shortenIfCrowded(&span)
	w.enc.args.set(e, &shownByDriver)
	p.slices++
	row.draw(w.enc, &span)
}
