//go:build linux

package smi

import (
	"github.com/gtrace/gtrace/internal/record"
)

// A sink is the part of a Recorder that takes records.
type sink interface {
	Post(kind record.Kind, handle uint32, fields record.Fields, tail []byte)
	Offer(kind record.Kind, handle uint32, fields record.Fields, tail []byte) bool
}

// An outlet writes the records of one process or of the machine, and accounts for those left out.
type outlet struct {
	out      sink
	handle   uint32
	sequence uint64
	// missing is indexed by cause.
	missing [record.SMIUnreadable + 1]tally
}

type tally struct {
	count       uint64
	first, last int64
}

func (o *outlet) line(s *stream, text string) {
	fields := s.fields()
	fields[record.SMIPageSize] = s.parser.PageSize
	o.send(record.SMILine, fields, text)
}

// send puts word of any loss first, since what follows a loss must not be paired with what came before.
func (o *outlet) send(kind record.Kind, fields record.Fields, tail string) {
	if !o.settle() || !o.offer(kind, fields, tail) {
		o.leaveOut(record.SMIRefused, int64(fields[record.SMIRead]))
	}
}

func (o *outlet) offer(kind record.Kind, fields record.Fields, tail string) bool {
	fields[record.SMISequence] = o.sequence
	if !o.out.Offer(kind, o.handle, fields, []byte(tail)) {
		return false
	}
	o.sequence++
	return true
}

func (o *outlet) leaveOut(cause int, now int64) {
	t := &o.missing[cause]
	if t.count == 0 {
		t.first = now
	}
	t.count, t.last = t.count+1, now
}

// settle offers a record for each cause of loss, and reports whether all were taken.
func (o *outlet) settle() bool {
	for cause, t := range o.missing {
		if t.count > 0 && !o.offer(record.SMILoss, t.fields(cause), "") {
			return false
		}
		o.missing[cause] = tally{}
	}
	return true
}

// close is the last chance to account for a loss, and so does not ask for room.
func (o *outlet) close() {
	for cause, t := range o.missing {
		if t.count > 0 {
			o.out.Post(record.SMILoss, o.handle, t.fields(cause), nil)
		}
	}
}

func (t tally) fields(cause int) record.Fields {
	return record.Fields{
		record.SMICause: uint64(cause), record.SMICount: t.count, record.SMISince: uint64(t.first), record.SMIRead: uint64(t.last),
	}
}
