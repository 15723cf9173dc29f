// Package page lays out tables and remarks for a terminal.
package page

import (
	"cmp"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/gtrace/gtrace/internal/text"
)

const (
	minWidth, maxWidth = 40, 100
	labelWidth         = 12
	columnGap          = "  "
	// minNameWidth is what a table's first column keeps, even if others must go.
	minNameWidth = 16
)

// A Page is some lines. Everything on it has passed through text.Terminal.
type Page struct {
	Width int
	Lines []string
}

// New returns a Page of 40 to 100 columns. A width of 0 means the most.
func New(width int) Page { return Page{Width: min(max(cmp.Or(width, maxWidth), minWidth), maxWidth)} }

// Print writes the lines.
func (p *Page) Print(w io.Writer) error {
	_, err := io.WriteString(w, strings.Join(p.Lines, "\n")+"\n")
	return err
}

// Separate starts a new section.
func (p *Page) Separate() {
	if len(p.Lines) > 0 && p.Lines[len(p.Lines)-1] != "" {
		p.Lines = append(p.Lines, "")
	}
}

// Paragraph writes text over the whole width.
func (p *Page) Paragraph(s string) {
	p.Lines = append(p.Lines, text.Wrap(text.Terminal(s), p.Width)...)
}

// Labelled writes the items that are not empty beside one label, each from a new line.
func (p *Page) Labelled(label string, items ...string) {
	for _, item := range items {
		for _, line := range text.Wrap(text.Terminal(item), p.Width-labelWidth) {
			p.Lines = append(p.Lines, padded(label, labelWidth, left)+line)
			label = ""
		}
	}
}

type alignment bool

const (
	left  alignment = false
	right alignment = true
)

// A Column is one of a table's.
type Column struct {
	title string
	align alignment
}

// Left returns a column of words.
func Left(title string) Column { return Column{title, left} }

// Right returns a column of numbers.
func Right(title string) Column { return Column{title, right} }

// Table leaves out empty columns, and cuts the first column to make the rest fit.
func (p *Page) Table(columns []Column, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	var cells [][]string
	var widths []int
	var aligns []alignment
	for i, c := range columns {
		texts := []string{text.Terminal(c.title)}
		for _, row := range rows {
			cell := text.Terminal(row[i])
			if i == 0 {
				cell = "  " + cell
			}
			texts = append(texts, cell)
		}
		if slices.ContainsFunc(texts[1:], func(s string) bool { return s != "" }) {
			cells, widths, aligns = append(cells, texts), append(widths, widest(texts)), append(aligns, c.align)
		}
	}
	// A column goes whole or not at all, since a number that was cut reads as another number.
	room, shown := p.Width-min(widths[0], minNameWidth), 1
	for ; shown < len(widths) && len(columnGap)+widths[shown] <= room; shown++ {
		room -= len(columnGap) + widths[shown]
	}
	widths[0] = min(widths[0], minNameWidth+room)

	p.Separate()
	for row := range len(rows) + 1 {
		line := make([]string, shown)
		for i := range line {
			line[i] = padded(text.Truncate(cells[i][row], widths[i]), widths[i], aligns[i])
		}
		p.Lines = append(p.Lines, strings.TrimRight(strings.Join(line, columnGap), " "))
	}
}

// WithLastCut returns the rows with their last cells, which are words, cut to the room that the others leave.
func (p *Page) WithLastCut(columns []Column, rows [][]string) (cut [][]string) {
	last, room := len(columns)-1, p.roomForLast(columns, rows)
	for _, row := range rows {
		cut = append(cut, append(slices.Clone(row[:last]), text.Truncate(text.Terminal(row[last]), room)))
	}
	return cut
}

// WithLastWrapped is WithLastCut, but goes on in further rows.
func (p *Page) WithLastWrapped(columns []Column, rows [][]string) (wrapped [][]string) {
	last, room := len(columns)-1, max(p.roomForLast(columns, rows), minNameWidth)
	for _, row := range rows {
		lines := text.Wrap(text.Terminal(row[last]), room)
		wrapped = append(wrapped, append(slices.Clone(row[:last]), strings.Join(lines[:min(len(lines), 1)], "")))
		for _, line := range lines[min(len(lines), 1):] {
			wrapped = append(wrapped, append(make([]string, last), line))
		}
	}
	return wrapped
}

func (p *Page) roomForLast(columns []Column, rows [][]string) int {
	others := Page{Width: math.MaxInt32}
	others.Table(columns[:len(columns)-1], rows)
	return max(p.Width-widest(others.Lines)-len(columnGap), 1)
}

// Fits reports whether Table would cut nothing.
func (p *Page) Fits(columns []Column, rows [][]string) bool {
	wide := Page{Width: math.MaxInt32}
	wide.Table(columns, rows)
	return widest(wide.Lines) <= p.Width
}

// Footnote writes a remark under a table.
func (p *Page) Footnote(s string) {
	for _, line := range text.Wrap(text.Terminal(s), p.Width-2) {
		p.Lines = append(p.Lines, "  "+line)
	}
}

func widest(texts []string) (width int) {
	for _, s := range texts {
		width = max(width, text.Width(s))
	}
	return width
}

func padded(s string, width int, align alignment) string {
	padding := strings.Repeat(" ", max(0, width-text.Width(s)))
	if align == right {
		return padding + s
	}
	return s + padding
}
