package codeobject

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
)

const wordSize = 8

var errUnreadable = errors.New("the memory cannot be read")

// memory is a process's address space.
type memory struct{ io.ReaderAt }

// from returns the memory from an address on. There is none from address 0.
func (m memory) from(address uint64) io.ReaderAt {
	if address == 0 || address > math.MaxInt64 {
		return bytes.NewReader(nil)
	}
	return io.NewSectionReader(m, int64(address), int64(math.MaxInt64-address))
}

// words returns fewer than were asked for where the mapping ends.
func (m memory) words(address uint64, count int) []uint64 {
	data := make([]byte, count*wordSize)
	n, _ := m.from(address).ReadAt(data, 0)
	words := make([]uint64, n/wordSize)
	for i := range words {
		words[i] = binary.LittleEndian.Uint64(data[i*wordSize:])
	}
	return words
}

// text returns a C string, or "" if it has no end within the length of the longest URI.
func (m memory) text(address uint64) string {
	// Each byte of a path may take three.
	const usual, longest = 256, 3*4096 + 128
	for _, size := range []int{usual, longest} {
		data := make([]byte, size)
		n, _ := m.from(address).ReadAt(data, 0)
		if text, _, whole := bytes.Cut(data[:n], []byte{0}); whole {
			return string(text)
		}
	}
	return ""
}
