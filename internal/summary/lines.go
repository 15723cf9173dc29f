package summary

import (
	"slices"
	"strings"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/page"
	"github.com/gtrace/gtrace/internal/text"
)

const (
	maxWaitingLines = 1 << 10
	maxLineRows     = 10
)

type lineTotals struct {
	calls, borrowed uint64
	// asyncCopies are the calls that a synchronization usually follows, as in .item() and .cpu().
	asyncCopies uint64
	nanoseconds int64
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
	Waits    uint64   `json:"waits"`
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
	if e.Kind == event.KindCopy && strings.Contains(e.Name, "Async") {
		t.asyncCopies++
	}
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
			Waits: max(t.asyncCopies, t.calls-t.asyncCopies), Duration: t.nanoseconds, Share: share(event.Some(t.nanoseconds), rankTime),
		}
		if frame != otherName {
			row.Stack = text.ValidFrames(t.stack)
		}
		r.Lines = append(r.Lines, row)
	}
	slices.SortStableFunc(r.Lines, func(a, b lineReport) int { return descending(a.Duration, b.Duration) })
}

func (r *report) hasPythonLines() bool {
	return slices.ContainsFunc(r.Lines, func(l lineReport) bool { return l.Line > 0 })
}

func (v *view) lineTable() {
	// Without Python the caller is mostly the runtime library, which says no more than the waits' names.
	if !v.hasPythonLines() {
		return
	}
	lines, title := topOf(v, min(2*v.rows+1, maxLineRows), "Lines that wait", v.report.Lines)
	var rows [][]string
	for _, l := range lines {
		name := text.ShortFrame(l.Frame)
		if l.Borrowed == l.Calls {
			name += " (borrowed)"
		}
		rows = append(rows, []string{name, text.Count(l.Waits), text.Duration(l.Duration), percent(l.Share)})
	}
	v.Table([]page.Column{page.Left(title), page.Right("waits"), page.Right("host time"), page.Right("of traced time")}, rows)
}

func percent(share *float64) string {
	if share == nil {
		return ""
	}
	return text.Percent(*share)
}
