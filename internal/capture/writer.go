package capture

import (
	"hash/crc32"
	"io"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/zstd"
)

const (
	fullSegmentSize = 1 << 20
	// queuedSegments lets the caller go on through a short stall of the disk.
	queuedSegments = 4
)

type segment struct {
	records     []byte
	first, last time.Time
}

// A Writer writes a capture. It packs and writes segments on a goroutine of its own, so that the
// caller can keep draining the ring. Its methods are not safe for concurrent use.
type Writer struct {
	current segment
	full    chan segment
	spare   chan []byte
	done    chan struct{}
	failure atomic.Pointer[error]
}

// NewWriter returns a Writer that gives out one whole segment at a time, the first one with the
// file's header. The caller must Close it.
func NewWriter(out io.Writer) (*Writer, error) {
	encoder, err := newEncoder()
	if err != nil {
		return nil, err
	}
	w := &Writer{
		full:  make(chan segment, queuedSegments),
		spare: make(chan []byte, queuedSegments),
		done:  make(chan struct{}),
	}
	for range queuedSegments {
		w.spare <- nil
	}
	go w.writeSegments(out, encoder)
	return w, nil
}

// Append adds a record to the current segment.
func (w *Writer) Append(record []byte) {
	if w.Empty() {
		w.current.first = time.Now()
	}
	w.current.records = append(w.current.records, record...)
}

// Empty reports whether the next record would begin a segment.
func (w *Writer) Empty() bool { return len(w.current.records) == 0 }

// Full reports whether the current segment is large enough to be cut.
func (w *Writer) Full() bool { return len(w.current.records) >= fullSegmentSize }

// Cut ends the current segment. It returns the error of any earlier segment that was not written.
func (w *Writer) Cut() error {
	if !w.Empty() {
		w.current.last = time.Now()
		w.full <- w.current
		w.current = segment{records: <-w.spare}
	}
	return w.err()
}

// Close writes all that is left.
func (w *Writer) Close() error {
	_ = w.Cut() // a failure stays, and is returned below
	close(w.full)
	<-w.done
	return w.err()
}

func (w *Writer) err() error {
	if err := w.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (w *Writer) writeSegments(out io.Writer, encoder *zstd.Encoder) {
	defer close(w.done)
	buffer := Header()
	for s := range w.full {
		if w.err() == nil {
			buffer = s.appendTo(buffer, encoder)
			if _, err := out.Write(buffer); err != nil {
				w.failure.Store(&err)
			}
			buffer = buffer[:0]
		}
		select {
		case w.spare <- s.records[:0]:
		default:
		}
	}
}

func (s segment) appendTo(b []byte, encoder *zstd.Encoder) []byte {
	start := len(b)
	b = encoder.EncodeAll(s.records, append(b, make([]byte, segmentHeaderSize)...))
	body := b[start+segmentHeaderSize:]
	copy(b[start:], segmentHeader{
		Packed: uint32(len(body)), Unpacked: uint32(len(s.records)),
		First: s.first.UnixNano(), Last: s.last.UnixNano(),
		BodySum: crc32.Checksum(body, castagnoli),
	}.encode())
	return b
}
