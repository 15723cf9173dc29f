package perfetto

import (
	"strconv"

	"github.com/gtrace/gtrace/internal/event"
)

// drawCoverage draws what gtrace says about the trace itself: when it watched, what it lost, and
// what it could not see.
func (w *Writer) drawCoverage(p *process, e *event.Event) {
	s := slice{start: e.Time, end: callEnd(e), kind: e.Kind}
	switch e.Kind {
	case event.KindProcess:
		if p.uuid == 0 {
			return
		}
		s.name = "traced"
	case event.KindLost:
		s.name = lossName(e)
	default:
		s.name = "note: " + nameOf(e)
	}
	w.enc.args.set(e, &shownByRemark)
	p.slices++
	p.coverage.draw(w.enc, &s)
}

func lossName(e *event.Event) string {
	if e.Shed() != nil {
		return e.Name + " (" + e.Cure + ")"
	}
	what := "record"
	if e.Driver != nil {
		what = "driver event"
	} else if e.LostCounters() {
		what = "counter sample"
	}
	name := "LOST an unknown number of " + what + "s"
	if e.Count.OK {
		name = "LOST " + strconv.FormatUint(e.Count.Value, 10) + " " + what
		if e.Count.Value != 1 {
			name += "s"
		}
	}
	if e.Cure != "" {
		name += ": " + e.Cure
	}
	return name
}
