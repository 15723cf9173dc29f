package decode

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/gtrace/gtrace/decode/internal/kfd"
	"github.com/gtrace/gtrace/decode/internal/order"
	"github.com/gtrace/gtrace/internal/capture"
	"github.com/gtrace/gtrace/internal/oa"
	"github.com/gtrace/gtrace/internal/record"
)

// ErrDamaged is wrapped by the error for a part of a capture that fails its checksum. Reading may
// go on after it, and a lost event then marks the place.
//
// A capture that was merely cut short gives no error: it reads up to its last whole segment, and
// ends with a note.
var ErrDamaged = errors.New("damaged capture")

// maxRecordSize is far above what a job gives: names are cut at 16 KB, and a snapshot's stacks at 32.
const maxRecordSize = 512 << 10

// A Reader reads the events of one capture, in memory that does not grow with its length. It is
// not safe for concurrent use.
type Reader struct {
	// One of segments, log and recording is set.
	segments  *capture.Reader
	log       *kfd.Log
	recording *oa.Recording
	// unread is the rest of the current segment.
	unread   []byte
	merger   order.Merger
	decoder  decoder
	position int64
	// stop is why the records have run out. Those that are held are decoded before it is acted on.
	stop error
	done bool
}

// NewReader reads a capture's header and first segment. The capture may still be growing, if in
// blocks at its end.
//
// It also reads the events of AMD's driver from ROCr's HSA_SVM_PROFILE log, or from the lines of the
// driver's SMI stream, with any other output among them; and the counters of an Intel GPU from a
// file of i915-perf-recorder.
func NewReader(in io.Reader) (*Reader, error) {
	buffered := bufio.NewReader(in)
	if start, err := buffered.Peek(capture.IdentitySize); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	} else if oa.IsRecording(start) {
		return newRecordingReader(buffered)
	} else if !capture.HasMagic(start) {
		return newLogReader(buffered)
	}
	segments, err := capture.NewReader(buffered)
	if err != nil {
		return nil, err
	}
	r := &Reader{segments: segments, decoder: decoder{processes: map[uint32]*process{}}}
	r.stop = r.feed()
	if damage, ok := errors.AsType[*capture.DamageError](r.stop); ok && damage.Cut || errors.Is(r.stop, io.EOF) {
		return nil, errors.New("the capture was cut short before its first whole segment, so there is nothing to read")
	}
	if clock := r.merger.Next(false); clock != nil {
		r.decoder.decode(clock)
		r.advance()
	}
	return r, nil
}

// Read returns the next event, which is valid until the next call, or io.EOF. Events come in the
// order in which they became complete: a kernel follows the wait that bounded it.
func (r *Reader) Read() (*Event, error) {
	if r.recording != nil {
		return r.readRecording()
	}
	for {
		if e, last := r.decoder.job.Take(); e != nil {
			if last {
				r.advance()
			}
			return e, nil
		}
		if r.done {
			return nil, io.EOF
		}
		if r.log != nil {
			if err := r.stepLog(); err != nil {
				return nil, err
			}
		} else if next := r.merger.Next(r.stop != nil); next != nil {
			r.decoder.decode(next)
		} else if r.stop == nil {
			r.stop = r.feed()
		} else if err := r.stopped(); err != nil {
			return nil, err
		}
	}
}

// Position returns the Unix time, in nanoseconds, up to which the capture has been read. Always
// reading from the Reader that is furthest behind merges several captures. It stands still among
// events that became complete together, so a merge keeps those together.
func (r *Reader) Position() int64 { return r.position }

func (r *Reader) advance() { r.position = r.decoder.job.Now + r.decoder.job.ToUnix }

// feed hands the merger the records up to the next watermark.
func (r *Reader) feed() (err error) {
	if len(r.unread) == 0 {
		if r.unread, err = r.segments.Next(); err != nil {
			return err
		}
	}
	for len(r.unread) > 0 {
		var next record.Record
		if next, r.unread, err = record.Next(r.unread); err != nil {
			return err
		}
		if len(next) > maxRecordSize {
			r.unread = nil
			return fmt.Errorf("%w of more than %d KB", record.ErrMalformed, maxRecordSize>>10)
		}
		if r.merger.Add(next); next.Kind() == record.Watermark {
			break
		}
	}
	return nil
}

func (r *Reader) stopped() error {
	err := r.stop
	r.stop = nil
	damage, isDamage := errors.AsType[*capture.DamageError](err)
	switch {
	case errors.Is(err, io.EOF):
		r.decoder.finish()
		r.done = true
		return nil
	case isDamage && damage.Cut:
		return nil
	case isDamage || errors.Is(err, record.ErrMalformed):
		r.decoder.skipDamage()
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	r.done = true
	return err
}
