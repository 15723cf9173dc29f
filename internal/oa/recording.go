package oa

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/gtrace/gtrace/internal/event"
)

// maxLead is how much may come before the first clock pair. A dump of the recorder's circular buffer
// starts anywhere, and has a pair every second.
const maxLead = 32 << 20

// A DamageError is a record that cannot be right. Reading may go on after it.
type DamageError struct{ Offset int64 }

func (e *DamageError) Error() string {
	return fmt.Sprintf("the i915-perf recording has no valid record at byte %d", e.Offset)
}

// A Recording reads a file of i915-perf-recorder, in memory that does not grow with its length. Its
// times are those of the recorder's CPU clock, which counts from the machine's boot.
type Recording struct {
	in     *bufio.Reader
	offset int64
	// searching is set from damage until the next report.
	searching bool
	// closed says that the last record was a clock pair, as that of a whole file is.
	closed, done bool

	metricSet string
	timeline
	taken int
}

// OpenRecording reads up to the first clock pair.
func OpenRecording(in io.Reader) (*Recording, error) {
	const largestRecord = 1 << 16
	r := &Recording{in: bufio.NewReaderSize(in, largestRecord)}
	err := r.readHeader()
	var lead []byte
	for err == nil {
		var kind uint32
		var record []byte
		if kind, record, err = r.record(); err != nil {
			break
		}
		if lead = append(lead, record...); kind == typeClockPair {
			r.setClock(record)
			r.offset -= int64(len(lead))
			r.in = bufio.NewReaderSize(io.MultiReader(bytes.NewReader(lead), r.in), largestRecord)
			r.begin()
			return r, nil
		} else if len(lead) > maxLead {
			return nil, errors.New("the i915-perf recording has no clock pair in its first 32 MiB: record with a shorter --correlation-period")
		}
	}
	if errors.Is(err, io.EOF) {
		return nil, errors.New("the i915-perf recording was cut short before its first clock pair, so there is nothing to read")
	} else if _, damaged := errors.AsType[*DamageError](err); damaged {
		return nil, errBadHeader
	}
	return nil, err
}

// begin gives the recording a position, which is that of its first report if that is earlier.
func (r *Recording) begin() {
	r.now = r.pairTime
	if record, err := r.in.Peek(sampleSize); err == nil && bytes.HasPrefix(record, sampleHeader) {
		r.now = r.timeOf(r.sincePair(r.device.parse(record).timestamp))
	}
	r.note("recording_times", "this is a recording of i915-perf-recorder: its times count from the machine's boot and are not Unix times", "")
	if !r.device.countsEUs(r.metricSet) {
		r.device.EUs = 0
		r.note("oa_no_eu_counters", fmt.Sprintf("the metric set %q has no %s or %s", r.metricSet, EUActive, EUStall), "record with -m RenderBasic")
	}
}

// Position returns the time up to which the recording has been read.
func (r *Recording) Position() int64 { return r.now }

// Next returns the next event, which is valid until the next call, or io.EOF.
func (r *Recording) Next() (*event.Event, error) {
	for r.taken == len(r.events) {
		if r.events, r.taken = r.events[:0], 0; r.done {
			return nil, io.EOF
		}
		if err := r.step(); err != nil {
			return nil, err
		}
	}
	r.taken++
	return &r.events[r.taken-1], nil
}

func (r *Recording) step() error {
	kind, record, err := r.record()
	if err == nil && kind >= typeVersion && kind != typeClockPair {
		err = &DamageError{r.offset - int64(len(record))} // a second header
	}
	_, damaged := errors.AsType[*DamageError](err)
	switch {
	case damaged:
		r.searching = true
		r.lose(&lossOfFile)
		return err
	case errors.Is(err, io.EOF):
		r.finish()
		return nil
	case err != nil:
		r.done = true
		return err
	case kind == typeSample:
		r.add(r.device.parse(record))
	case kind == typeClockPair:
		r.setClock(record)
	case kind == typeReportLost:
		r.lose(&lossOfReports)
	case kind == typeBufferLost:
		r.lose(&lossOfBuffer)
	}
	r.closed = kind == typeClockPair
	return nil
}

func (r *Recording) finish() {
	r.done = true
	r.end()
	if !r.closed || r.in.Buffered() > 0 {
		r.note(event.NoteCutShort, "the recording stops before its end: it is still being written, the recorder was killed, or a copy failed", "")
	}
	if !r.anyRun {
		r.note("oa_no_reports", "the recording has no two adjacent reports, and so no counters", "record for longer")
	}
}

var sampleHeader = []byte{typeSample, 0, 0, 0, 0, 0, sampleSize & 0xff, sampleSize >> 8}

// record returns the next record with its header, valid until the next read. Part of one is io.EOF.
func (r *Recording) record() (kind uint32, record []byte, err error) {
	for {
		if record, err = r.in.Peek(headerSize); err != nil {
			return 0, nil, err
		}
		if r.searching = r.searching && !bytes.Equal(record, sampleHeader); !r.searching {
			break
		}
		r.skip(1)
	}
	kind, size := header(record)
	if !hasSize(kind, size) {
		return 0, nil, &DamageError{r.offset}
	}
	if record, err = r.in.Peek(size); err != nil {
		return 0, nil, err
	}
	// No machine has been up for 146 years, and sums of times must not overflow.
	if kind == typeClockPair && little.Uint64(record[headerSize:]) >= 1<<62 {
		return 0, nil, &DamageError{r.offset}
	}
	r.skip(size)
	return kind, record, nil
}

func (r *Recording) skip(peeked int) {
	_, _ = r.in.Discard(peeked) // what has been peeked at is there
	r.offset += int64(peeked)
}

func hasSize(kind uint32, size int) bool {
	switch kind {
	case typeSample:
		return size == sampleSize
	case typeReportLost, typeBufferLost:
		return size == headerSize
	case typeClockPair:
		return size == headerSize+16
	}
	return kind >= typeVersion && kind <= typeTopology && size >= headerSize
}
