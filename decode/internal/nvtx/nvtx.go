// Package nvtx says what the records of NVTX and roctx mean.
package nvtx

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// maxOpen bounds the ranges of a job that opens them and never closes them.
const maxOpen = 1 << 14

// A Decoder decodes one process's records.
type Decoder struct {
	process *job.Process
	// open holds the ranges that one closing call could mean, oldest first.
	open  map[scope][]*job.Pending
	count int
	// previous holds each thread's last call to roctx.
	previous job.Table[uint32, roctxCall]
}

// A scope is a thread for ranges that nest, and an id for the others.
type scope struct {
	domain, id uint64
	thread     uint32
}

// New returns a Decoder.
func New(process *job.Process) *Decoder {
	return &Decoder{process: process, open: map[scope][]*job.Pending{}, previous: job.Table[uint32, roctxCall]{}}
}

// Decode takes one record.
func (d *Decoder) Decode(h job.Hit) {
	byThread := scope{domain: h.OrZero(record.RangeDomain), thread: h.On.ID}
	byID := scope{domain: byThread.domain, id: h.OrZero(record.RangeID)}
	forwarded := d.forwarded(h)
	switch h.Kind() {
	case record.Mark:
		if !forwarded {
			d.process.Emit(d.process.NewEvent(event.KindMark, name(h), h))
		}
	case record.RangePush:
		d.begin(byThread, h, forwarded)
	case record.RangePop:
		d.end(byThread, h)
	case record.RangeStart:
		d.begin(byID, h, forwarded)
	case record.RangeEnd:
		d.endByID(byID, h)
	}
}

func name(h job.Hit) string {
	if h.OrZero(record.RangeNameType) != record.RangeNameIsText || len(h.Tail()) == 0 {
		return "unnamed"
	}
	return string(h.Tail())
}

// begin opens a range. One that was forwarded has no event, but keeps its place for its end.
func (d *Decoder) begin(s scope, h job.Hit, forwarded bool) {
	if d.count >= maxOpen {
		d.Cancel()
	}
	var e *job.Pending
	if !forwarded {
		e = d.process.NewEvent(event.KindRange, name(h), h)
	}
	d.open[s] = append(d.open[s], e)
	d.count++
}

// end closes the newest range of a scope. There is none if it began before the attach.
func (d *Decoder) end(s scope, h job.Hit) {
	ranges := d.open[s]
	if len(ranges) == 0 {
		return
	}
	e := ranges[len(ranges)-1]
	if d.open[s] = ranges[:len(ranges)-1]; len(ranges) == 1 {
		delete(d.open, s)
	}
	d.count--
	if e != nil {
		e.HostDuration = event.Some(h.Time() - e.Time)
		d.process.Emit(e)
	}
}

// endByID allows for NVTX giving every range the same id while no profiler is loaded. Ranges that
// overlap then lose their durations, but keep their places so that later ends are counted off.
func (d *Decoder) endByID(s scope, h job.Hit) {
	if ranges := d.open[s]; len(ranges) > 1 {
		for i, e := range ranges {
			if ranges[i] = nil; e != nil {
				d.process.Emit(e)
			}
		}
		d.process.Note(record.NoteInfo{
			Code:    "nvtx_ids_shared",
			Message: "some nvtxRangeStart ranges have no duration, because they overlap and NVTX gave them one id",
			Cure:    "use nvtxRangePush and nvtxRangePop",
		})
	}
	d.end(s, h)
}

// Cancel emits the open ranges without a duration.
func (d *Decoder) Cancel() {
	clear(d.previous)
	for _, e := range d.takeAll() {
		d.process.Emit(e)
	}
}

// End emits the open ranges as unfinished.
func (d *Decoder) End() {
	for _, e := range d.takeAll() {
		d.process.MarkUnfinished(e)
		d.process.Emit(e)
	}
}

// takeAll returns the open ranges, innermost first.
func (d *Decoder) takeAll() []*job.Pending {
	all := slices.Concat(slices.Collect(maps.Values(d.open))...)
	all = slices.DeleteFunc(all, func(e *job.Pending) bool { return e == nil })
	slices.SortStableFunc(all, func(a, b *job.Pending) int { return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.TID, b.TID)) })
	clear(d.open)
	d.count = 0
	return all
}
