// Package record defines the records that probes write and the decoder reads.
//
// A record is an envelope, some 64-bit fields and a tail of any length, all little-endian. Its
// layout is that of bpf/record.h. Captures outlive releases, so kinds are never reused, fields are
// only appended, and a reader skips what it does not know.
package record

import (
	"encoding/binary"
	"errors"
	"slices"
)

// EnvelopeSize is the size of a record with no fields and no tail.
const EnvelopeSize = 32

// MaxFields is the number of bits that say which fields are present.
const MaxFields = 32

const (
	offsetLength     = 0
	offsetKind       = 4
	offsetCall       = 6
	offsetProcess    = 8
	offsetThread     = 12
	offsetTime       = 16
	offsetPresent    = 24
	offsetSource     = 28
	offsetFieldCount = 30
)

// A Source is one writer of records. Each source's records are in order among themselves.
type Source uint16

// The sources.
const (
	// FromProbes is the BPF ring.
	FromProbes Source = 0
	// FromWatcher is what gtrace reads for itself: of processes, their memory and the driver.
	FromWatcher Source = 1

	// Sources counts those that this release writes.
	Sources Source = 2
)

// A Field is an index into a record's fields. Its meaning depends on the record's kind.
type Field uint8

// A Record is the bytes of one whole record, as Next returns them.
type Record []byte

// ErrMalformed says that bytes do not start with a whole record.
var ErrMalformed = errors.New("malformed record")

// Next splits the first record off b.
func Next(b []byte) (r Record, rest []byte, err error) {
	if len(b) < EnvelopeSize {
		return nil, nil, ErrMalformed
	}
	length := uint64(binary.LittleEndian.Uint32(b[offsetLength:]))
	fields := Record(b).fieldCount()
	if length > uint64(len(b)) || fields > MaxFields || length < uint64(EnvelopeSize+8*fields) {
		return nil, nil, ErrMalformed
	}
	return Record(b[:length]), b[length:], nil
}

// Kind says what the fields mean.
func (r Record) Kind() Kind { return Kind(binary.LittleEndian.Uint16(r[offsetKind:])) }

// Call identifies the probed function, which a DefineCall record names.
func (r Record) Call() uint16 { return binary.LittleEndian.Uint16(r[offsetCall:]) }

// Process is a handle that a DefineProcess record describes, or 0.
func (r Record) Process() uint32 { return binary.LittleEndian.Uint32(r[offsetProcess:]) }

// Thread is the thread's id in gtrace's pid namespace, or 0.
func (r Record) Thread() uint32 { return binary.LittleEndian.Uint32(r[offsetThread:]) }

// Time is CLOCK_BOOTTIME in nanoseconds.
func (r Record) Time() int64 { return int64(binary.LittleEndian.Uint64(r[offsetTime:])) }

// Source is the record's writer.
func (r Record) Source() Source { return Source(binary.LittleEndian.Uint16(r[offsetSource:])) }

func (r Record) fieldCount() int { return int(binary.LittleEndian.Uint16(r[offsetFieldCount:])) }

// Get returns a field, and whether the writer knew it.
func (r Record) Get(f Field) (uint64, bool) {
	if int(f) >= r.fieldCount() || binary.LittleEndian.Uint32(r[offsetPresent:])>>f&1 == 0 {
		return 0, false
	}
	return binary.LittleEndian.Uint64(r[EnvelopeSize+8*int(f):]), true
}

// OrZero returns a field for which 0 already means "none", such as a pointer.
func (r Record) OrZero(f Field) uint64 {
	v, _ := r.Get(f)
	return v
}

// Tail returns what follows the fields.
func (r Record) Tail() []byte { return r[EnvelopeSize+8*r.fieldCount():] }

// Fields holds the known fields of a record that is being written.
type Fields map[Field]uint64

// An Envelope holds what every record has.
type Envelope struct {
	Kind    Kind
	Source  Source
	Call    uint16
	Process uint32
	Thread  uint32
	Time    int64
}

// New encodes a record.
func New(e Envelope, fields Fields, tail []byte) Record {
	count, present := 0, uint32(0)
	for f := range fields {
		count = max(count, int(f)+1)
		present |= 1 << f
	}
	r := make(Record, EnvelopeSize+8*count, EnvelopeSize+8*count+len(tail))
	binary.LittleEndian.PutUint32(r[offsetLength:], uint32(cap(r)))
	binary.LittleEndian.PutUint16(r[offsetKind:], uint16(e.Kind))
	binary.LittleEndian.PutUint16(r[offsetCall:], e.Call)
	binary.LittleEndian.PutUint32(r[offsetProcess:], e.Process)
	binary.LittleEndian.PutUint32(r[offsetThread:], e.Thread)
	binary.LittleEndian.PutUint64(r[offsetTime:], uint64(e.Time))
	binary.LittleEndian.PutUint32(r[offsetPresent:], present)
	binary.LittleEndian.PutUint16(r[offsetSource:], uint16(e.Source))
	binary.LittleEndian.PutUint16(r[offsetFieldCount:], uint16(count))
	for f, v := range fields {
		binary.LittleEndian.PutUint64(r[EnvelopeSize+8*int(f):], v)
	}
	return append(r, tail...)
}

// WithTail returns a copy of the record with another tail.
func (r Record) WithTail(tail []byte) Record {
	out := slices.Concat(r[:len(r)-len(r.Tail())], tail)
	binary.LittleEndian.PutUint32(out[offsetLength:], uint32(len(out)))
	return out
}

// Refer returns a record with the same envelope but for its kind, and one field. It reuses a buffer.
func (r Record) Refer(buffer Record, kind Kind, id uint64) Record {
	out := binary.LittleEndian.AppendUint64(append(buffer[:0], r[:EnvelopeSize]...), id)
	binary.LittleEndian.PutUint32(out[offsetLength:], uint32(len(out)))
	binary.LittleEndian.PutUint16(out[offsetKind:], uint16(kind))
	binary.LittleEndian.PutUint32(out[offsetPresent:], 1)
	binary.LittleEndian.PutUint16(out[offsetFieldCount:], 1)
	return out
}
