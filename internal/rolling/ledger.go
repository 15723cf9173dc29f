package rolling

import (
	"bytes"
	"encoding/json"
	"maps"

	"github.com/gtrace/gtrace/internal/record"
)

// maxProcesses is above what the probes can follow at once, and leaves room for those that have ended.
const maxProcesses = 1 << 15

// A ledger holds what a capture has said once and still holds, and when each process last worked. It
// reads records, since the decoder holds an event back until its work has ended, and may be behind.
type ledger struct {
	// latest numbers the last segment, from 1, and now is the probes' watermark at its end.
	latest    uint64
	now       int64
	processes map[uint32]*process
	// notes concern no one process.
	notes notes
}

type process struct {
	info record.ProcessInfo
	// definedIn and endedIn are segments. The latter is 0 while the process lives.
	definedIn, endedIn uint64
	notes              notes
	lost               uint64
	progress
}

func newLedger() ledger { return ledger{processes: map[uint32]*process{}} }

// read fills in a segment from its records, and returns those among them that end a process.
func (l *ledger) read(s *segment, records []byte) (ends []byte, err error) {
	l.latest++
	s.number = l.latest
	var p *process
	var handle uint32
	for len(records) > 0 {
		var r record.Record
		if r, records, err = record.Next(records); err != nil {
			return nil, err
		}
		if r.Process() != handle {
			handle, p = r.Process(), l.processes[r.Process()]
		}
		switch kind := r.Kind(); {
		case kind == record.Clock:
			if s.number == 1 {
				l.now = r.Time()
			}
			s.from, s.toUnix = l.now, int64(r.OrZero(record.ClockUnix))-r.Time()
		case kind == record.Watermark && r.Source() == record.FromProbes:
			l.now = max(l.now, r.Time())
		case kind == record.Note && handle == 0:
			l.notes.add(r.Tail(), s.number)
		case kind == record.DefineProcess && p == nil:
			p = l.define(r)
		case p != nil:
			p.take(r, s)
		}
		if r.Kind() == record.Detach {
			ends = append(ends, r...)
		}
	}
	s.to = l.now
	return ends, nil
}

func (l *ledger) define(r record.Record) *process {
	if len(l.processes) >= maxProcesses {
		l.forgetEndedBefore(l.latest + 1)
	}
	p := &process{definedIn: l.latest}
	if len(l.processes) >= maxProcesses || json.Unmarshal(r.Tail(), &p.info) != nil {
		return nil
	}
	l.processes[r.Process()] = p
	return p
}

func (p *process) take(r record.Record, s *segment) {
	switch r.Kind() {
	case record.Note:
		p.notes.add(r.Tail(), s.number)
	case record.Lost:
		p.countLost(r, record.LostTotal, s)
	case record.Detach:
		p.countLost(r, record.DetachLostTotal, s)
		p.endedIn = s.number
	case record.Gap:
		s.hasHistory = true
	default:
		if r.Kind().Library() != record.OfCore && r.Source() == record.FromProbes {
			s.hits++
		}
	}
	p.progress.take(r, s.number)
}

func (p *process) countLost(r record.Record, total record.Field, s *segment) {
	if s.lostBefore == nil {
		s.lostBefore = map[uint32]uint64{}
	}
	if _, seen := s.lostBefore[r.Process()]; !seen {
		s.lostBefore[r.Process()] = p.lost
	}
	p.lost, s.hasHistory = max(p.lost, r.OrZero(total)), true
}

func (l *ledger) forgetEndedBefore(number uint64) {
	maps.DeleteFunc(l.processes, func(_ uint32, p *process) bool { return p.endedIn != 0 && p.endedIn < number })
}

// maxNotes is as many as the decoder keeps of one process.
const maxNotes = 64

// notes are distinct. Of too many, the first and the latest stay.
type notes []note

type note struct {
	tail []byte
	// in is the first segment that had it.
	in uint64
}

func (n *notes) add(tail []byte, in uint64) {
	for _, known := range *n {
		if bytes.Equal(known.tail, tail) {
			return
		}
	}
	if len(*n) == maxNotes {
		// What was said at the start is about the machine or the build, and holds for good.
		*n = append((*n)[:maxNotes/2], (*n)[maxNotes/2+1:]...)
	}
	*n = append(*n, note{bytes.Clone(tail), in})
}
