package capture

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// ErrNotCapture says that a file does not start as a capture does.
var ErrNotCapture = errors.New("not a gtrace capture")

// A DamageError says that part of a capture was skipped. The Reader can go on after it.
type DamageError struct {
	// Offset and Size give the bytes that were skipped.
	Offset, Size int64
	// Cut says that the file ends there, in the middle of a segment.
	Cut bool
}

func (e *DamageError) Error() string {
	if e.Cut {
		return fmt.Sprintf("cut short in the segment at byte %d", e.Offset)
	}
	return fmt.Sprintf("%d damaged bytes at byte %d", e.Size, e.Offset)
}

// A Reader reads a capture's segments in order.
type Reader struct {
	in       *bufio.Reader
	offset   int64
	decoder  *zstd.Decoder
	packed   []byte
	unpacked []byte
}

// NewReader checks the file's header.
func NewReader(in io.Reader) (*Reader, error) {
	r := &Reader{in: bufio.NewReader(in), offset: int64(fileHeaderSize)}
	header := make([]byte, fileHeaderSize)
	_, err := io.ReadFull(r.in, header)
	if err != nil && !endOfFile(err) {
		return nil, err
	}
	if err != nil || !HasMagic(header) {
		return nil, ErrNotCapture
	}
	if version := binary.LittleEndian.Uint32(header[len(fileMagic):]); version > Version {
		return nil, fmt.Errorf("the capture has format %d and this gtrace reads up to %d: use a newer gtrace",
			version, Version)
	}
	if r.decoder, err = newDecoder(); err != nil {
		return nil, err
	}
	return r, nil
}

// Next returns the records of the next segment, which are valid until the next call. It returns a
// *DamageError for bytes that it had to skip, and io.EOF at the end.
func (r *Reader) Next() ([]byte, error) {
	start := r.offset
	header, err := r.findHeader()
	if err != nil && !endOfFile(err) {
		return nil, err
	}
	if r.offset > start {
		return nil, &DamageError{Offset: start, Size: r.offset - start, Cut: err != nil && r.offset-start < segmentHeaderSize}
	}
	if err != nil {
		return nil, io.EOF
	}

	size := segmentHeaderSize + int(header.Packed)
	r.packed = slices.Grow(r.packed[:0], size)[:size]
	n, err := io.ReadFull(r.in, r.packed)
	r.offset += int64(n)
	if err != nil && !endOfFile(err) {
		return nil, err
	}
	if err != nil || !r.unpack(header, r.packed[segmentHeaderSize:]) {
		return nil, &DamageError{Offset: start, Size: int64(n), Cut: err != nil}
	}
	return r.unpacked, nil
}

// findHeader skips to the next sound segment header, and leaves it unread.
func (r *Reader) findHeader() (segmentHeader, error) {
	for {
		b, err := r.in.Peek(segmentHeaderSize)
		if err != nil {
			r.skip(len(b))
			return segmentHeader{}, err
		}
		if string(b[:len(segmentMagic)]) == segmentMagic {
			if header, ok := decodeSegmentHeader(b); ok {
				return header, nil
			}
		}
		r.skip(1)
	}
}

func (r *Reader) skip(buffered int) {
	n, _ := r.in.Discard(buffered) // bytes that are buffered cannot fail to be discarded
	r.offset += int64(n)
}

func (r *Reader) unpack(header segmentHeader, body []byte) bool {
	if crc32.Checksum(body, castagnoli) != header.BodySum {
		return false
	}
	var err error
	r.unpacked, err = r.decoder.DecodeAll(body, slices.Grow(r.unpacked[:0], int(header.Unpacked)))
	return err == nil && len(r.unpacked) == int(header.Unpacked)
}

func endOfFile(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }
