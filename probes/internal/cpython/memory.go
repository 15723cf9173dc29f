//go:build linux

package cpython

import (
	"encoding/binary"
	"io"
	"math"
)

// fields are the first bytes of a struct.
type fields []byte

func (f fields) word(at int) uint64 { return binary.LittleEndian.Uint64(f[at:]) }
func (f fields) int32(at int) int   { return int(int32(binary.LittleEndian.Uint32(f[at:]))) }

// memory is a process's. Nothing in it can be trusted, and it changes while it is read.
type memory struct{ io.ReaderAt }

// upTo reads size bytes, or as many as are mapped.
func (m memory) upTo(address uint64, size int) fields {
	if address == 0 || address > math.MaxInt64-uint64(size) {
		return nil
	}
	data := make(fields, size)
	n, _ := m.ReadAt(data, int64(address))
	return data[:n]
}

func (m memory) read(address uint64, size int) (fields, bool) {
	data := m.upTo(address, size)
	return data, len(data) == size
}

// pointer returns a member of a struct, or 0.
func (m memory) pointer(base uint64, offset int) uint64 {
	if data, ok := m.read(base+uint64(offset), 8); ok {
		return data.word(0)
	}
	return 0
}
