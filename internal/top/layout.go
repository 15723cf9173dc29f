package top

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gtrace/gtrace/internal/page"
	"github.com/gtrace/gtrace/internal/text"
)

const (
	// Output that is no terminal gets this width, all ranks, and so many rows of the other tables.
	plainWidth, plainRows = 120, 10
	// leastWidth leaves a remark room beside its label. A narrower screen cuts the lines.
	leastWidth = 40
	keyHelp    = "q quit  tab next table  ↑ ↓ pgup pgdn home end scroll  p pause"
)

// A view is where the user has scrolled to, by the names of the sections, and which counters are shown.
type view struct {
	width, height int
	focus, choice string
	first         map[string]int
	paused        bool
}

// A line is plain text. A heading stands out, and that of the section with the focus most.
type line struct {
	text             string
	heading, focused bool
}

// String returns the frame as plain text.
func (f *Frame) String() string {
	p := page.Page{Width: plainWidth, Lines: []string{f.title}}
	for _, r := range f.remarks {
		p.Labelled(r.label, r.words)
	}
	for _, s := range slices.Concat(f.sections, f.counters) {
		shown := len(s.rows)
		if !s.cutsLast {
			shown = min(shown, plainRows)
		}
		p.Lines = append(append(p.Lines, ""), s.lines(plainWidth, 0, shown)...)
	}
	return strings.Join(p.Lines, "\n") + "\n"
}

// lines returns the heading, and count rows from the first on.
func (s section) lines(width, first, count int) []string {
	rows := s.rows[first : first+count]
	p := page.Page{Width: width}
	if s.cutsLast {
		rows = p.WithLastCut(s.columns, rows)
	}
	p.Table(s.columns, rows)
	if count < len(s.rows) {
		p.Lines = append(p.Lines, fmt.Sprintf("  (%d-%d of %d)", first+1, first+count, len(s.rows)))
	}
	return p.Lines
}

// top returns the lines above the tables.
func (f *Frame) top(v *view) []line {
	lines := []line{{text: f.title, heading: true}}
	for _, r := range f.remarks {
		p := page.Page{Width: max(v.width, leastWidth)}
		if p.Labelled(r.label, r.words); len(p.Lines) > r.lines {
			p.Lines = p.Lines[:r.lines]
			p.Lines[r.lines-1] = text.Truncate(p.Lines[r.lines-1]+" …", v.width)
		}
		for _, words := range p.Lines {
			lines = append(lines, line{text: words})
		}
	}
	return append(lines, line{})
}

// rowCounts shares the screen out among the sections. Each has a heading, a row, and a line below.
func (f *Frame) rowCounts(v *view) []int {
	counts := slices.Repeat([]int{1}, len(f.sections))
	room := v.height - len(f.top(v)) - 1 - 3*len(f.sections)
	for before := 0; room > 0 && room != before; {
		before = room
		for i, s := range f.sections {
			more := min(s.weight, len(s.rows)-counts[i], room)
			counts[i], room = counts[i]+more, room-more
		}
	}
	return counts
}

// focused returns the index of the section that the keys scroll, which is 0 if there is none.
func (f *Frame) focused(v *view) int {
	return max(slices.IndexFunc(f.sections, func(s section) bool { return s.name == v.focus }), 0)
}

// firstRow allows for a table that has shrunk since it was scrolled.
func (s section) firstRow(v *view, count int) int {
	return max(min(v.first[s.name], len(s.rows)-count), 0)
}

// screen returns exactly the view's height in lines, none wider than its width.
func (f *Frame) screen(v *view) []line {
	if v.width < 1 || v.height < 1 {
		return nil
	}
	f = f.showing(v.choice)
	lines := f.top(v)
	for i, count := range f.rowCounts(v) {
		s := f.sections[i]
		for n, words := range s.lines(max(v.width, leastWidth), s.firstRow(v, count), count) {
			lines = append(lines, line{text: words, heading: n == 0, focused: n == 0 && i == f.focused(v)})
		}
		if count == len(s.rows) {
			lines = append(lines, line{})
		}
	}
	help := keyHelp
	if len(f.counters) > 1 {
		help += "  v vGPU"
	}
	if v.paused {
		help += "  PAUSED"
	}
	lines = append(lines, make([]line, v.height)...)[:v.height]
	lines[v.height-1] = line{text: help}
	for i := range lines {
		lines[i].text = text.Truncate(lines[i].text, v.width)
	}
	return lines
}
