package summary

import (
	"slices"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

const (
	// maxHostLines is for young collections, which any line may set off. Full ones have as many more.
	maxHostLines     = 1 << 7
	oldestGeneration = 2
)

type hostLineKey struct {
	Frame string `json:"frame,omitempty"`
	// Full is set for collections of the oldest generation, which is what gc.collect() asks for.
	Full bool `json:"full,omitzero"`
}

// A hostLine is the part of a hostCause that falls to one of the user's lines.
type hostLine struct {
	hostLineKey
	Count    uint64 `json:"count"`
	Duration int64  `json:"host_duration_ns"`
}

type hostLines []hostLine

func hostLineOf(e *event.Event) hostLine {
	full := e.Collection != nil && e.Collection.Generation.Value == oldestGeneration
	return hostLine{hostLineKey{text.Valid(text.UserFrame(e.Stack)), full}, 1, e.HostDuration.Value}
}

func (lines *hostLines) add(l hostLine) {
	find := func() int {
		return slices.IndexFunc(*lines, func(known hostLine) bool { return known.hostLineKey == l.hostLineKey })
	}
	i := find()
	if n := len(*lines); i < 0 && (n >= 2*maxHostLines || n >= maxHostLines && !l.Full) {
		l.Frame = otherName
		i = find()
	}
	if i < 0 {
		*lines = append(*lines, l)
		return
	}
	(*lines)[i].Count += l.Count
	(*lines)[i].Duration += l.Duration
}

func (lines hostLines) sort() {
	slices.SortStableFunc(lines, func(a, b hostLine) int { return descending(a.Duration, b.Duration) })
}

// places says where most of the time went, as in "5.20 s in 16 full collections at train.py:36 in step".
func (t *hostTotals) places(unit string) string {
	var parts []string
	for i, l := range t.Lines[:min(len(t.Lines), 2)] {
		if !text.ParseFrame(l.Frame).Python || i > 0 && l.Duration < t.Duration/20 {
			break
		}
		at, noun, duration := "at "+text.ShortFrame(l.Frame), unit, text.Duration(l.Duration)
		if l.Full {
			noun = "full " + unit
		} else if len(t.Lines) == 1 {
			return "all " + at
		}
		if t.Sampled > 0 {
			duration = "~" + rounded(l.Duration, 2)
		}
		parts = append(parts, duration+" in "+text.Plural(l.Count, noun)+" "+at)
	}
	return text.Truncate(text.Join(", and ", parts...), remarkWidth)
}

// cure cannot be sure that a collection was asked for, but automatic ones seldom keep to one line.
func (h *hostReport) cure() string {
	if l := h.worstTotals.Lines[0]; l.Full && 2*l.Duration > h.worstTotals.Duration && text.Place(l.Frame) != "" {
		return "if " + text.Place(l.Frame) + " calls gc.collect(), call it less often; gc.freeze() after start-up shortens full collections"
	}
	return h.cause.cure
}
