package fuzzing

import (
	"encoding/binary"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Memory is a stretch of the test's own, for a parser that reads a process.
type Memory struct {
	Address uint64
	bytes   []byte
}

// Base is what a pointer in an input has added to an offset in that input.
const Base = 0x5a5a_0000_0000

// NewMemory returns Memory that lasts as long as the test, between pages that cannot be read.
func NewMemory(t testing.TB, size int) Memory {
	const guard = 64 << 10
	mapping, err := unix.Mmap(-1, 0, size+2*guard, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(mapping) })
	bytes := mapping[guard:][:size]
	if err := unix.Mprotect(bytes, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	return Memory{uint64(uintptr(unsafe.Pointer(&bytes[0]))), bytes}
}

// Fill replaces the contents, moves their pointers from Base to the Address, and returns the result.
func (m Memory) Fill(contents []byte) []byte {
	clear(m.bytes)
	filled := m.bytes[:copy(m.bytes, contents)]
	for word := range slices.Chunk(m.bytes, 8) {
		if offset := binary.LittleEndian.Uint64(word) - Base; offset < uint64(len(m.bytes)) {
			binary.LittleEndian.PutUint64(word, m.Address+offset)
		}
	}
	return filled
}
