//go:build linux

package cpython

import (
	"math"
	"sort"
)

// lines are a decoded line table. The zero value knows no line.
type lines struct {
	first int
	runs  []run
}

// A run is the instructions of one line, from where the run before it ends.
type run struct{ end, line int32 }

const (
	runSize = 8
	// Instructions beyond maxRuns have no line, so that one code object fits in the budget.
	maxRuns = sourceBudget / 2 / runSize
)

func decodeLines(minor int, table []byte, firstLine int) lines {
	l := lines{first: max(0, firstLine)}
	switch minor {
	case 9:
		l.addSteps(table, firstLine)
	case 10:
		l.addRanges(table, firstLine)
	default:
		l.addLocations(table, firstLine)
	}
	return l
}

// at returns the line of the instruction that is offset bytes into the code, or 0.
func (l *lines) at(offset int) int {
	if offset < 0 {
		return l.first
	}
	if n := sort.Search(len(l.runs), func(n int) bool { return int(l.runs[n].end) > offset }); n < len(l.runs) {
		return int(l.runs[n].line)
	}
	return 0
}

// add gives the next size bytes of code a line.
func (l *lines) add(size, line int) {
	if size == 0 || len(l.runs) == maxRuns {
		return
	}
	if line < 0 || line > math.MaxInt32 {
		line = 0
	}
	if n := len(l.runs); n > 0 {
		size += int(l.runs[n-1].end)
		if int(l.runs[n-1].line) == line {
			l.runs = l.runs[:n-1]
		}
	}
	l.runs = append(l.runs, run{int32(min(size, math.MaxInt32)), int32(line)})
}

// addSteps reads 3.9's pairs: how far on the line changes, and by how much.
func (l *lines) addSteps(table []byte, line int) {
	for ; len(table) >= 2; table = table[2:] {
		l.add(int(table[0]), line)
		line += int(int8(table[1]))
	}
	l.add(math.MaxInt32, line)
}

// addRanges reads 3.10's pairs: the size of a range, and how its line differs from the last one.
func (l *lines) addRanges(table []byte, line int) {
	const noLine = -128
	for ; len(table) >= 2; table = table[2:] {
		if change := int(int8(table[1])); change == noLine {
			l.add(int(table[0]), 0)
		} else {
			line += change
			l.add(int(table[0]), line)
		}
	}
}

// The forms of an entry, from 3.11 on. Those below sameLine do not change the line either.
const (
	sameLine   = 10 // and the next two forms advance it by one and two
	noColumns  = 13
	longForm   = 14
	noLocation = 15
)

// addLocations reads the entries of 3.11 and later. An entry's first byte has its top bit set, and
// holds its form and how many instructions it covers.
func (l *lines) addLocations(table []byte, line int) {
	for len(table) > 0 {
		form, covered := int(table[0]>>3&15), int(table[0]&7)+1
		table = table[1:]
		switch {
		case form == noColumns || form == longForm:
			line += signedVarint(table)
		case form > sameLine && form < noColumns:
			line += form - sameLine
		}
		if form == noLocation {
			l.add(covered*codeUnit, 0)
		} else {
			l.add(covered*codeUnit, line)
		}
		for len(table) > 0 && table[0] < 0x80 {
			table = table[1:]
		}
	}
}

// signedVarint reads groups of six bits, lowest first. The number's lowest bit is its sign.
func signedVarint(data []byte) int {
	const more, longest = 1 << 6, 6
	value := 0
	for n, b := range data[:min(len(data), longest)] {
		value |= int(b&(more-1)) << (6 * n)
		if b&more == 0 {
			break
		}
	}
	if value&1 != 0 {
		return -(value >> 1)
	}
	return value >> 1
}
