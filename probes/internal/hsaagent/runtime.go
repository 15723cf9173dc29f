package hsaagent

import (
	"cmp"
	"slices"
)

// GPUs returns the handles of the GPUs that the process may use, in ROCr's order: the place of
// each is the n of "GPUn" in ROCr's SVM log. It returns nil before hsa_init, and if it cannot find
// them. A call makes some hundreds of small reads.
func (f *Finder) GPUs() []uint64 {
	const searchedInRuntime, maxVectors = 256, 2048
	vectors := 0
	for _, pointer := range f.globalPointers() {
		object := f.words(pointer, searchedInRuntime)
		// The Runtime's vector of GPUs follows its vector of CPUs.
		for ; len(object) >= 2*vectorWords; object = object[1:] {
			cpus, gpus := object, object[vectorWords:]
			if !isFilledVector(cpus) || !isFilledVector(gpus) {
				continue
			}
			if vectors++; vectors > maxVectors {
				return nil
			}
			if f.agentsIn(cpus, true) != nil {
				return f.agentsIn(gpus, false)
			}
		}
	}
	return nil
}

func isFilledVector(words []uint64) bool {
	length, ok := vectorLength(words)
	return ok && length > 0
}

// agentsIn returns a vector's elements if all are agents of one kind.
func (f *Finder) agentsIn(vector []uint64, host bool) []uint64 {
	length, _ := vectorLength(vector)
	handles := f.words(vector[0], length)
	if len(handles) < length {
		return nil
	}
	for i, handle := range handles {
		if place, ok := f.Agent(handle); !ok || place.Host != host || slices.Contains(handles[:i], handle) {
			return nil
		}
	}
	return handles
}

// globalPointers returns the words of the library's data that may point to the Runtime. That
// pointer is in .bss, which comes last, so the search runs backwards and leaves alone the megabyte
// of GPU code in .data.
func (f *Finder) globalPointers() []uint64 {
	const maxSearched, maxPointers, heapAlignment = 128 << 10, 512, 16
	segments := slices.SortedFunc(slices.Values(f.libraryData), func(a, b [2]uint64) int { return cmp.Compare(b[0], a[0]) })
	inLibrary := func(address uint64) bool {
		return slices.ContainsFunc(segments, func(s [2]uint64) bool { return s[0] <= address && address < s[1] })
	}
	var pointers []uint64
	left := uint64(maxSearched)
	for _, segment := range segments {
		end := segment[1] &^ (wordSize - 1)
		size := min(end-min(segment[0], end), left) &^ (wordSize - 1)
		left -= size
		for _, word := range slices.Backward(wordsOf(f.read(end-size, int(size)))) {
			if !isPointer(word) || word%heapAlignment != 0 || inLibrary(word) || slices.Contains(pointers, word) {
				continue
			}
			if pointers = append(pointers, word); len(pointers) == maxPointers {
				return pointers
			}
		}
	}
	return pointers
}
