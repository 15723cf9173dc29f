package summary

import (
	"math"
	"slices"
	"strings"

	"github.com/gtrace/gtrace/internal/text"
)

const (
	labelWidth = 12
	columnGap  = "  "
	// minNameWidth is what a table's first column keeps, even if others must go.
	minNameWidth = 16
)

// A page lays out lines for a terminal. Everything on it has passed through text.Terminal.
type page struct {
	width int
	lines []string
}

// separate starts a new section.
func (p *page) separate() {
	if len(p.lines) > 0 && p.lines[len(p.lines)-1] != "" {
		p.lines = append(p.lines, "")
	}
}

func (p *page) paragraph(s string) {
	p.lines = append(p.lines, text.Wrap(text.Terminal(s), p.width)...)
}

// labelled writes the items that are not empty beside one label, each from a new line.
func (p *page) labelled(label string, items ...string) {
	for _, item := range items {
		for _, line := range text.Wrap(text.Terminal(item), p.width-labelWidth) {
			p.lines = append(p.lines, padded(label, labelWidth, left)+line)
			label = ""
		}
	}
}

type alignment bool

const (
	left  alignment = false
	right alignment = true
)

type column struct {
	title string
	align alignment
}

// table leaves out empty columns, and cuts the first column to make the rest fit.
func (p *page) table(columns []column, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	var cells [][]string
	var widths []int
	var aligns []alignment
	for i, c := range columns {
		texts := []string{c.title}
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
	room, shown := p.width-min(widths[0], minNameWidth), 1
	for ; shown < len(widths) && len(columnGap)+widths[shown] <= room; shown++ {
		room -= len(columnGap) + widths[shown]
	}
	widths[0] = min(widths[0], minNameWidth+room)

	p.separate()
	for row := range len(rows) + 1 {
		line := make([]string, shown)
		for i := range line {
			line[i] = padded(text.Truncate(cells[i][row], widths[i]), widths[i], aligns[i])
		}
		p.lines = append(p.lines, strings.TrimRight(strings.Join(line, columnGap), " "))
	}
}

// fits reports whether table would cut nothing.
func (p *page) fits(columns []column, rows [][]string) bool {
	wide := page{width: math.MaxInt32}
	wide.table(columns, rows)
	return widest(wide.lines) <= p.width
}

// footnote writes a remark under a table.
func (p *page) footnote(s string) {
	for _, line := range text.Wrap(text.Terminal(s), p.width-2) {
		p.lines = append(p.lines, "  "+line)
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
