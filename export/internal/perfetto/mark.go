package perfetto

import (
	"strings"

	"github.com/gtrace/gtrace/internal/event"
)

// A mark is a set of things that a slice's name has to say. The UI has no other way to set a slice
// apart: it takes even the colour from the name.
type mark uint32

const (
	markBound mark = 1 << iota
	// markAtMost is markBound on a row that also has true times, where it must show in a cut name.
	markAtMost
	markObserved
	markDevice
	markStartOnly
	markNoEnd
	markCaptured
	markContentsUnknown
	markFailed
	markUnfinished
	markNoStart
	markSampled
)

// markWords is in the order of the bits.
var markWords = [...]string{
	"bound", "bound", "observed", "device", "start only", "not seen to end",
	"captured", "contents unknown", "failed", "unfinished", "start not seen", "sampled",
}

func (m mark) apply(name string) string {
	if m == 0 {
		return name
	}
	var words []string
	for bit, word := range markWords {
		if m&(1<<bit) != 0 {
			words = append(words, word)
		}
	}
	if m&(markObserved|markSampled) != 0 {
		// The UI cuts long names at the end.
		name = "≈ " + name
	}
	if m&markAtMost != 0 {
		name = "≤ " + name
	}
	return name + " (" + strings.Join(words, ", ") + ")"
}

// callMark returns what is unusual about a host call.
func callMark(e *event.Event) mark {
	var m mark
	if e.Captured {
		m |= markCaptured
	}
	if e.Kind == event.KindGraph && !e.Count.OK {
		m |= markContentsUnknown
	}
	if e.Status.OK {
		m |= markFailed
	}
	if e.Sampled {
		m |= markSampled
	}
	if e.Unfinished {
		m |= markUnfinished
	}
	return m
}

func timingMark(t event.Timing) mark {
	switch t {
	case event.Bound:
		return markBound
	case event.Observed:
		return markObserved
	case event.Device:
		return markDevice
	default:
		return markNoEnd
	}
}
