package hsaagent

import "encoding/binary"

const (
	wordSize = 8
	// firstField is the word that follows an object's vtable pointer and check word.
	firstField = 2
	// vectorWords is the size of a std::vector: its start, its end and the end of its storage.
	vectorWords = 3
)

// A class is the constant of a core::Checked base. An object's second word holds that word's own
// address, xor the constant.
type class uint64

const (
	agentClass  class = 0xF6BC25EB17E6F917
	regionClass class = 0x9C961F19EE175BB3
	queueClass  class = 0xFA3906A679F9DB49
)

func (f *Finder) is(object uint64, c class) bool {
	if !isPointer(object) {
		return false
	}
	check := f.words(object+wordSize, 1)
	return len(check) == 1 && check[0] == (object+wordSize)^uint64(c)
}

func isPointer(word uint64) bool {
	const lowest, highest = 1 << 16, 1 << 56
	return word >= lowest && word < highest && word%wordSize == 0
}

// read returns fewer bytes than asked for where the mapping ends.
func (f *Finder) read(address uint64, size int) []byte {
	if !isPointer(address) {
		return nil
	}
	buffer := make([]byte, size)
	n, _ := f.memory.ReadAt(buffer, int64(address))
	return buffer[:n]
}

func (f *Finder) words(address uint64, count int) []uint64 {
	return wordsOf(f.read(address, count*wordSize))
}

func wordsOf(data []byte) []uint64 {
	words := make([]uint64, len(data)/wordSize)
	for i := range words {
		words[i] = binary.LittleEndian.Uint64(data[i*wordSize:])
	}
	return words
}

// vectorLength reports whether the words begin with a short std::vector of pointers.
func vectorLength(words []uint64) (int, bool) {
	const maxCapacity = 1024 * wordSize
	start, end, limit := words[0], words[1], words[2]
	if start == 0 {
		return 0, end == 0 && limit == 0
	}
	ok := isPointer(start) && isPointer(end) && start <= end && end <= limit && limit-start <= maxCapacity
	return int((end - start) / wordSize), ok
}
