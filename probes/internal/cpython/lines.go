//go:build linux

package cpython

// lineAt returns the line of the instruction that is offset bytes into a code object, or 0.
func lineAt(minor int, table []byte, firstLine, offset int) int {
	find := lineInLocations
	switch {
	case offset < 0:
		return max(0, firstLine)
	case minor == 9:
		find = lineInSteps
	case minor == 10:
		find = lineInRanges
	}
	return max(0, find(table, firstLine, offset))
}

// lineInSteps reads 3.9's pairs: how far on the line changes, and by how much.
func lineInSteps(table []byte, line, offset int) int {
	for ; len(table) >= 2; table = table[2:] {
		if offset -= int(table[0]); offset < 0 {
			break
		}
		line += int(int8(table[1]))
	}
	return line
}

// lineInRanges reads 3.10's pairs: the size of a range, and how its line differs from the last one.
func lineInRanges(table []byte, line, offset int) int {
	const noLine = -128
	for ; len(table) >= 2; table = table[2:] {
		change := int(int8(table[1]))
		if change != noLine {
			line += change
		}
		if offset -= int(table[0]); offset < 0 {
			if change == noLine {
				return 0
			}
			return line
		}
	}
	return 0
}

// The forms of an entry, from 3.11 on. Those below sameLine do not change the line either.
const (
	sameLine   = 10 // and the next two forms advance it by one and two
	noColumns  = 13
	longForm   = 14
	noLocation = 15
)

// lineInLocations reads the entries of 3.11 and later. An entry's first byte has its top bit set, and
// holds its form and how many instructions it covers.
func lineInLocations(table []byte, line, offset int) int {
	for len(table) > 0 {
		form, covered := int(table[0]>>3&15), int(table[0]&7)+1
		table = table[1:]
		switch {
		case form == noColumns || form == longForm:
			line += signedVarint(table)
		case form > sameLine && form < noColumns:
			line += form - sameLine
		}
		if offset -= covered * codeUnit; offset < 0 {
			if form == noLocation {
				return 0
			}
			return line
		}
		for len(table) > 0 && table[0] < 0x80 {
			table = table[1:]
		}
	}
	return 0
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
