// Package rolling takes a capture that has no end, in fixed memory. It keeps the latest segments for
// dumps, sees which processes have stopped working, and decodes what it has time for.
package rolling

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/gtrace/gtrace/internal/capture"
)

// Options say what a Buffer keeps.
type Options struct {
	// Keep is how much time a Window holds, within MaxBytes.
	Keep     time.Duration
	MaxBytes int
	// Stall is how long a process may make no progress, or 0 for any time.
	Stall time.Duration
}

// A Buffer is the output of one recording. It is safe for concurrent use, with one writer.
type Buffer struct {
	options Options
	// packer belongs to Write.
	packer *capture.Packer
	feed   *feed

	mutex    sync.Mutex
	ledger   ledger
	segments []*segment
	bytes    int
	written  time.Time
	// grown is closed by the next Write.
	grown chan struct{}
}

// A segment is never changed once it is kept.
type segment struct {
	packed capture.Segment
	number uint64
	// from and to are the probes' watermarks before and after it, and toUnix makes them Unix times.
	from, to, toUnix int64
	hits             uint64
	// hasHistory says that some of its records speak of times before it.
	hasHistory bool
	// lostBefore has the earlier total of each process whose total it gives.
	lostBefore map[uint32]uint64
}

// size counts the bookkeeping too, which is as much as an idle machine's records.
func (s *segment) size() int { return len(s.packed) + 128 }

// New returns an empty Buffer.
func New(options Options) (*Buffer, error) {
	packer, err := capture.NewPacker()
	if err != nil {
		return nil, err
	}
	return &Buffer{options: options, packer: packer, feed: newFeed(), ledger: newLedger(), written: time.Now(), grown: make(chan struct{})}, nil
}

// Write takes one segment, as a capture.Writer gives it. It waits for no decoder and no dump.
func (b *Buffer) Write(write []byte) (int, error) {
	s := &segment{packed: bytes.Clone(capture.SegmentIn(write))}
	records, err := b.packer.Unpack(s.packed)
	if err != nil {
		return 0, fmt.Errorf("read back the capture: %w", err)
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	ends, err := b.ledger.read(s, records)
	if err != nil {
		return 0, fmt.Errorf("read back the capture: %w", err)
	}
	b.feed.offer(s, ends, b.packer)
	b.segments, b.bytes, b.written = append(b.segments, s), b.bytes+s.size(), time.Now()
	b.evict()
	close(b.grown)
	b.grown = make(chan struct{})
	return len(write), nil
}

// Close says that the recording has ended.
func (b *Buffer) Close() { b.feed.close() }

// Grown returns a channel that is closed when the next segment has come.
func (b *Buffer) Grown() <-chan struct{} {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.grown
}

// Recent waits for the segment that is being recorded, unless ctx ends first, and returns what is kept
// up to there. It returns nil if nothing is.
func (b *Buffer) Recent(ctx context.Context) *Window {
	select {
	case <-b.Grown():
	case <-ctx.Done():
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if len(b.segments) == 0 {
		return nil
	}
	return b.window(b.ledger.latest, b.ledger.now)
}

// Status is what a Buffer holds.
type Status struct {
	Bytes int
	// Kept is the time in the latest unbroken run of segments.
	Kept time.Duration
	// Written is when the last segment came.
	Written time.Time
	// Skipped counts the probes' records that Decode was not shown.
	Skipped uint64
	// Processes are those that are being recorded.
	Processes []Process
}

// Status returns a copy of the present state.
func (b *Buffer) Status() Status {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	status := Status{Bytes: b.bytes, Written: b.written, Skipped: b.feed.skipped}
	if len(b.segments) > 0 {
		status.Kept = time.Duration(b.ledger.now - b.runAround(b.ledger.latest)[0].from)
	}
	for _, p := range b.ledger.processes {
		if p.endedIn == 0 {
			status.Processes = append(status.Processes, b.describe(p))
		}
	}
	return status
}
