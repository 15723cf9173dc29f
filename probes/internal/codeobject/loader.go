package codeobject

// This file reads the loader's private objects, which have kept their shape from ROCm 5 to 7. They
// only save time: where they do not look as expected, the link map and the image are enough.

// A link_map is the last field of a LoadedCodeObjectImpl. These fields are so many bytes before it.
const (
	executableBack = 7 * wordSize
	segmentsBack   = 3 * wordSize
)

// serialOf returns ExecutableImpl::id_, which no later executable of the process shares, and its
// address. It tries the address that is given before it searches.
func (m memory) serialOf(node, hint uint64) (serial, at uint64, ok bool) {
	const searched = 192
	owner := m.words(node-executableBack, 1)
	if len(owner) == 0 {
		return 0, 0, false
	}
	if hint-owner[0] < searched*wordSize {
		if fields := m.words(hint, serialPatternWords); startsWithSerial(fields) {
			return fields[0], hint, true
		}
	}
	executable := m.words(owner[0], searched)
	for i := range executable {
		if startsWithSerial(executable[i:]) {
			return executable[i], owner[0] + uint64(i)*wordSize, true
		}
	}
	return 0, 0, false
}

const serialPatternWords = 14

// startsWithSerial knows id_ by what follows it: the rounding mode, the frozen state, and two
// std::unordered_maps, each with a max_load_factor of 1.0.
func startsWithSerial(fields []uint64) bool {
	const (
		frozen, lastRoundingMode          = 1, 2
		one                               = 0x3f800000
		modeAndState, firstMap, secondMap = 1, 6, 13
	)
	return len(fields) >= serialPatternWords && fields[0] < 1<<32 &&
		fields[modeAndState]>>32 == frozen && uint32(fields[modeAndState]) <= lastRoundingMode &&
		uint32(fields[firstMap]) == one && uint32(fields[secondMap]) == one
}

// segmentOf returns the size of an object's image, and the address of the copy in system memory
// from which the loader filled it. That copy is kept until the unload, and is far quicker to read
// than VRAM. Both are 0 if they are not found.
func (m memory) segmentOf(e entry) (size, staged uint64) {
	const (
		// In a Segment.
		memoryAt, sizeAt = 5, 6
		// In the RegionMemory that it points to.
		imageAt, stagedAt, regionSizeAt = 2, 3, 4
	)
	vector := m.words(e.node-segmentsBack, 2)
	if len(vector) < 2 || vector[1]-vector[0] != wordSize {
		return 0, 0
	}
	only := m.words(vector[0], 1)
	if len(only) == 0 {
		return 0, 0
	}
	segment := m.words(only[0], sizeAt+1)
	if len(segment) <= sizeAt {
		return 0, 0
	}
	region := m.words(segment[memoryAt], regionSizeAt+1)
	if len(region) <= regionSizeAt || region[imageAt] != e.start || region[regionSizeAt] != segment[sizeAt] ||
		segment[sizeAt] > maxImageSize {
		return 0, 0
	}
	return segment[sizeAt], region[stagedAt]
}
