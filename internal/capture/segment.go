package capture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"
)

// A Segment is one whole segment as a file has it, with its header.
type Segment []byte

var errNotSegment = errors.New("not a whole segment of a capture")

// Header returns the bytes with which a capture starts.
func Header() []byte { return binary.LittleEndian.AppendUint32([]byte(fileMagic), Version) }

// SegmentIn returns the segment in one write of a Writer.
func SegmentIn(write []byte) Segment { return bytes.TrimPrefix(write, Header()) }

// A Packer makes and opens single segments. It is not safe for concurrent use.
type Packer struct {
	encoder  *zstd.Encoder
	decoder  *zstd.Decoder
	unpacked []byte
}

// NewPacker returns a Packer, which need not be closed.
func NewPacker() (*Packer, error) {
	encoder, err := newEncoder()
	if err != nil {
		return nil, err
	}
	decoder, err := newDecoder()
	return &Packer{encoder: encoder, decoder: decoder}, err
}

func newEncoder() (*zstd.Encoder, error) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(fullSegmentSize), zstd.WithEncoderCRC(false))
	if err != nil {
		return nil, fmt.Errorf("start compressing: %w", err)
	}
	return encoder, nil
}

func newDecoder() (*zstd.Decoder, error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxSegmentSize))
	if err != nil {
		return nil, fmt.Errorf("start decompressing: %w", err)
	}
	return decoder, nil
}

// Pack returns a segment of these records, which was begun and ended at these times.
func (p *Packer) Pack(records []byte, first, last time.Time) Segment {
	return segment{records, first, last}.appendTo(nil, p.encoder)
}

// Unpack returns a segment's records, which are valid until the next call.
func (p *Packer) Unpack(s Segment) (records []byte, err error) {
	header, ok := decodeSegmentHeader(s)
	if !ok || len(s) != segmentHeaderSize+int(header.Packed) {
		return nil, errNotSegment
	}
	p.unpacked, err = p.decoder.DecodeAll(s[segmentHeaderSize:], slices.Grow(p.unpacked[:0], int(header.Unpacked)))
	return p.unpacked, err
}

// Times returns when the segment was begun and ended.
func (s Segment) Times() (first, last time.Time) {
	header, _ := decodeSegmentHeader(s) // Unpack says whether it is sound
	return time.Unix(0, header.First), time.Unix(0, header.Last)
}
