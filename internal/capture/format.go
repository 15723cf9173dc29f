// Package capture reads and writes the capture file: a header, then segments of records, each
// compressed and checksummed on its own. docs/reference/capture.md describes the format.
package capture

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
)

// Version is the format that this package writes, and the newest that it reads.
const Version = 1

const (
	// The first byte is not text, and the line ending shows a transfer that rewrote such bytes.
	fileMagic      = "\x89gtrace\r\n\x1a\x00\x00"
	fileHeaderSize = len(fileMagic) + 4

	segmentMagic      = "gseg"
	segmentHeaderSize = 36

	// maxSegmentSize bounds what a damaged or hostile file can make a reader allocate.
	maxSegmentSize = 16 << 20
)

// IdentitySize is how many of its first bytes tell a capture from any other.
const IdentitySize = fileHeaderSize + segmentHeaderSize

// HasMagic reports whether a file that starts with these bytes is a capture.
func HasMagic(start []byte) bool { return bytes.HasPrefix(start, []byte(fileMagic)) }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A segmentHeader lets a reader skip a segment, by size or by time, without unpacking it.
type segmentHeader struct {
	Magic            [4]byte
	Packed, Unpacked uint32
	// First and Last are the Unix times at which the segment was begun and ended.
	First, Last int64
	// Both are CRC-32C. A header has its own, so that damaged sizes are never acted on.
	BodySum, HeaderSum uint32
}

func (h segmentHeader) encode() []byte {
	copy(h.Magic[:], segmentMagic)
	b, _ := binary.Append(nil, binary.LittleEndian, h) // a struct of fixed size always encodes
	binary.LittleEndian.PutUint32(b[segmentHeaderSize-4:], headerSum(b))
	return b
}

func decodeSegmentHeader(b []byte) (h segmentHeader, ok bool) {
	if _, err := binary.Decode(b, binary.LittleEndian, &h); err != nil {
		return h, false
	}
	return h, string(h.Magic[:]) == segmentMagic && h.HeaderSum == headerSum(b) &&
		h.Packed <= maxSegmentSize && h.Unpacked <= maxSegmentSize
}

func headerSum(b []byte) uint32 { return crc32.Checksum(b[:segmentHeaderSize-4], castagnoli) }
