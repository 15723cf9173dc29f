//go:build linux

package tracepoint

import "github.com/gtrace/gtrace/internal/record"

// An output is the part of a recorder.Recorder that hits go to.
type output interface {
	Post(kind record.Kind, handle uint32, fields record.Fields, tail []byte)
	Offer(kind record.Kind, handle uint32, fields record.Fields, tail []byte) bool
}

// A loss sums up hits that are missing for one reason, until it is reported.
type loss struct {
	since, until int64
	count        uint64
	// uncounted says that there are more, and that their number is not known.
	uncounted bool
}

func (l *loss) any() bool { return l.count > 0 || l.uncounted }

func (l *loss) add(since int64, o overflow) {
	if !l.any() {
		l.since = since
	}
	l.until, l.count, l.uncounted = max(l.until, o.until), l.count+o.count, l.uncounted || !o.counted
}

func (l *loss) fields() record.Fields {
	fields := record.Fields{record.TracepointTime: uint64(l.since), record.TracepointUntil: uint64(l.until)}
	if !l.uncounted {
		fields[record.TracepointCount] = l.count
	}
	return fields
}

// A forwarder writes the hits of the followed processes, and word of those that are missing.
type forwarder struct {
	out    output
	owners owners
	// overflowed is what the kernel's rings have lost.
	overflowed loss
}

func (f *forwarder) forward(samples []sample) {
	f.owners.pasidsFresh = false
	for _, s := range samples {
		if s.overflow != nil {
			f.overflow(s.time, *s.overflow)
		} else {
			f.hit(s)
		}
	}
	if f.overflowed.any() && f.out.Offer(record.TracepointLost, 0, f.overflowed.fields(), nil) {
		f.overflowed = loss{}
	}
	for _, p := range f.owners.processes {
		f.admitLoss(p, f.out.Offer)
	}
}

func (f *forwarder) overflow(since int64, o overflow) {
	f.owners.lose(o.until)
	if len(f.owners.processes) > 0 {
		f.overflowed.add(since, o)
	}
	for _, p := range f.owners.processes {
		p.brokenUntil = max(p.brokenUntil, o.until)
	}
}

func (f *forwarder) hit(s sample) {
	task := s.point.task.numberIn(s.raw)
	p := f.owners.of(s, task)
	if p == nil {
		return
	}
	fields := record.Fields{record.TracepointTime: uint64(s.time), record.TracepointTask: task}
	if s.pid == p.pid {
		fields[record.TracepointThread] = uint64(s.tid)
	}
	if s.point.phase != 0 {
		fields[record.TracepointPhase] = s.point.phase
	}
	if !f.admitLoss(p, f.out.Offer) || !f.out.Offer(record.Tracepoint, p.handle, fields, s.point.hit(s.raw).Tail()) {
		p.refused.add(s.time, overflow{until: s.time, count: 1, counted: true})
		p.brokenUntil = max(p.brokenUntil, s.time)
	}
}

type writeFunc func(kind record.Kind, handle uint32, fields record.Fields, tail []byte) bool

// admitLoss writes what has to come before a process's next hit, and reports whether there was room.
func (f *forwarder) admitLoss(p *process, write writeFunc) bool {
	if p.brokenUntil != 0 {
		if !write(record.TracepointBreak, p.handle, record.Fields{record.TracepointUntil: uint64(p.brokenUntil)}, nil) {
			return false
		}
		p.brokenUntil = 0
	}
	if p.refused.any() {
		if !write(record.TracepointLost, p.handle, p.refused.fields(), nil) {
			return false
		}
		p.refused = loss{}
	}
	return true
}

// forget has its last word on a process written, even if there is no room.
func (f *forwarder) forget(p *process) {
	f.admitLoss(p, func(kind record.Kind, handle uint32, fields record.Fields, tail []byte) bool {
		f.out.Post(kind, handle, fields, tail)
		return true
	})
	if f.overflowed.any() {
		f.out.Post(record.TracepointLost, 0, f.overflowed.fields(), nil)
		f.overflowed = loss{}
	}
	f.owners.remove(p)
}
