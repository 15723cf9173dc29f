package summary

import (
	"slices"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

const (
	maxWaitingLines = 1 << 10
	// maxLineRows keeps the table short: a job waits at few places.
	maxLineRows = 5
)

type lineTotals struct {
	calls, borrowed uint64
	nanoseconds     int64
	// stack is that of the longest wait.
	longest int64
	stack   []string
}

type lineReport struct {
	Frame    string   `json:"frame"`
	Function string   `json:"function"`
	File     string   `json:"file,omitempty"`
	Line     int64    `json:"line,omitzero"`
	Calls    uint64   `json:"calls"`
	Borrowed uint64   `json:"borrowed_calls,omitzero"`
	Duration int64    `json:"host_duration_ns"`
	Share    *float64 `json:"share,omitempty"`
	Stack    []string `json:"stack,omitempty"`
}

// addWaitingLine takes a wait whose length is known.
func (s *Summary) addWaitingLine(e *event.Event) {
	frame := text.UserFrame(e.Stack)
	if frame == "" {
		return
	}
	t := s.lines.row(frame)
	t.calls++
	t.nanoseconds += e.HostDuration.Value
	if e.Borrowed {
		t.borrowed++
	}
	if e.HostDuration.Value >= t.longest {
		t.longest, t.stack = e.HostDuration.Value, e.Stack
	}
}

func (r *report) addWaitingLines(s *Summary, rankTime int64) {
	for frame, t := range s.lines.all {
		f := text.ParseFrame(text.Valid(frame))
		row := lineReport{
			Frame: text.Valid(frame), Function: f.Function, File: f.File, Line: f.Line, Calls: t.calls, Borrowed: t.borrowed,
			Duration: t.nanoseconds, Share: share(event.Some(t.nanoseconds), rankTime),
		}
		if frame != otherName {
			row.Stack = validFrames(t.stack)
		}
		r.Lines = append(r.Lines, row)
	}
	slices.SortStableFunc(r.Lines, func(a, b lineReport) int { return descending(a.Duration, b.Duration) })
}

func validFrames(stack []string) (frames []string) {
	for _, frame := range stack {
		frames = append(frames, text.Valid(frame))
	}
	return frames
}

func (v *view) lineTable() {
	// Without Python the caller is mostly the runtime library, which says no more than the waits' names.
	if !slices.ContainsFunc(v.Lines, func(l lineReport) bool { return l.Line > 0 }) {
		return
	}
	lines, title := topOf(v, min(v.rows, maxLineRows), "Lines that wait", v.Lines)
	var rows [][]string
	for _, l := range lines {
		name := text.ShortFrame(l.Frame)
		if l.Borrowed == l.Calls {
			name += " (borrowed)"
		}
		rows = append(rows, []string{name, text.Count(l.Calls), text.Duration(l.Duration), percent(l.Share)})
	}
	v.table([]column{{title, left}, {"calls", right}, {"host time", right}, {"of traced time", right}}, rows)
}

func percent(share *float64) string {
	if share == nil {
		return ""
	}
	return text.Percent(*share)
}
