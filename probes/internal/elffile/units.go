package elffile

import (
	"debug/dwarf"
	"encoding/binary"
	"fmt"
)

const (
	maxUnits         = 1 << 18
	maxAbbreviations = 16 << 20
	// maxAttributes bounds those of one entry. A compiler gives it a dozen or two.
	maxAttributes = 256
)

// checkUnits refuses what would make dwarf.New take any amount of memory. That loads the table of
// abbreviations of every unit, and each could start a little further into the same long one. It returns the
// offset of each unit's first entry.
func checkUnits(info, abbreviations []byte) (firsts []dwarf.Offset, _ error) {
	seen, total := map[uint64]bool{}, 0
	for at, units := 0, 1; at < len(info); units++ {
		if units > maxUnits {
			return nil, fmt.Errorf("it has more than %d units", maxUnits)
		}
		u := readUnitHeader(info[at:])
		if u.hasContents && !seen[u.table] {
			size, ok := tableSize(abbreviations[min(u.table, uint64(len(abbreviations))):])
			if total += size; !ok || total > maxAbbreviations {
				return nil, fmt.Errorf("its abbreviations have more than %d MB, or one has more than %d attributes", maxAbbreviations>>20, maxAttributes)
			}
			seen[u.table] = true
		}
		if u.isCompiled && u.headerSize < u.size {
			firsts = append(firsts, dwarf.Offset(at+u.headerSize))
		}
		at += u.size
	}
	return firsts, nil
}

type unitHeader struct {
	size, headerSize        int
	table                   uint64
	hasContents, isCompiled bool
}

func readUnitHeader(info []byte) (u unitHeader) {
	const sixtyFourBits, compileUnit = 0xffffffff, 1
	take := func(size int) uint64 {
		var word [8]byte
		copy(word[:size], info[min(u.headerSize, len(info)):])
		u.headerSize += size
		return binary.LittleEndian.Uint64(word[:])
	}
	length, offsetSize := take(4), 4
	if length == sixtyFourBits {
		length, offsetSize = take(8), 8
	}
	u.size, u.hasContents = u.headerSize+int(min(length, uint64(len(info)))), length > 0
	if version := take(2); version >= 5 {
		u.isCompiled = take(2)&0xff == compileUnit
		u.table = take(offsetSize)
	} else {
		u.isCompiled, u.table = true, take(offsetSize)
		take(1)
	}
	return u
}

// tableSize returns the bytes of the first table of abbreviations, or a number above the limit.
func tableSize(tables []byte) (size int, ok bool) {
	const implicitConstant = 0x21
	tables = tables[:min(len(tables), maxAbbreviations+1)]
	number := func() (value uint64) {
		for shift, more := 0, true; more && size < len(tables); shift, size = shift+7, size+1 {
			value, more = value|uint64(tables[size]&0x7f)<<shift, tables[size] >= 0x80
		}
		return value
	}
	for uint32(number()) != 0 {
		number() // its tag
		size++   // whether it has children
		for attributes := 0; ; attributes++ {
			attribute, form := number(), number()
			if attribute == 0 && form == 0 {
				break
			}
			if attributes == maxAttributes {
				return size, false
			}
			if uint32(form) == implicitConstant {
				number()
			}
		}
	}
	return size, true
}
