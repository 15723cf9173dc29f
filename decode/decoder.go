package decode

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

const (
	// clockStep is more than the jitter of a clock pair. Both clocks are slewed alike, so only a
	// step of the wall clock moves them apart.
	clockStep = time.Millisecond
	// maxProcesses is above what the probes can follow at once.
	maxProcesses = 1 << 14
	// maxUnswept is more than a segment holds, so only a capture whose segments lack their clocks gets there.
	maxUnswept = 32 << 20
)

// A decoder turns one capture's records, in time order, into events.
type decoder struct {
	job       job.Job
	calls     []*job.Call
	processes map[uint32]*process
	// machine takes the records that concern no process.
	machine *process
	// ended says that the capture's last record has come.
	ended bool
	// unswept counts the bytes of records since the tables were last cut down.
	unswept int
}

func (d *decoder) decode(r record.Record) {
	if r.Kind() != record.Clock {
		d.job.Now = r.Time()
	}
	if d.unswept += len(r); d.unswept > maxUnswept {
		d.sweep()
	}
	p := d.processes[r.Process()]
	switch r.Kind() {
	case record.Clock:
		d.beginSegment(r)
	case record.End:
		d.ended = true
	case record.Stop:
		d.job.Stopped = event.Some(r.Time())
	case record.DefineCall:
		d.calls = append(d.calls, make([]*job.Call, max(int(r.Call())+1-len(d.calls), 0))...)
		d.calls[r.Call()] = &job.Call{Name: string(r.Tail()), Flags: r.OrZero(record.CallFlags)}
	case record.DefineProcess:
		var info record.ProcessInfo
		if p == nil && len(d.processes) < maxProcesses && json.Unmarshal(r.Tail(), &info) == nil {
			d.processes[r.Process()] = newProcess(d.job.NewProcess(info))
		}
	case record.Note:
		d.note(p, r)
	case record.Counter:
		d.counter(p, r)
	case record.CounterLoss:
		d.counterLoss(r)
	default:
		if p != nil {
			d.decodeFor(p, r)
		} else if of := r.Kind().Library(); r.Process() == 0 && (of == record.OfKFD || of == record.OfTracepoint) {
			d.watchedOnMachine(r)
		}
	}
}

func (d *decoder) decodeFor(p *process, r record.Record) {
	switch r.Kind() {
	case record.DefineThread:
		p.Thread(r.Thread()).Name = string(r.Tail())
	case record.DefineAddress:
		p.DefineAddress(r)
	case record.DefineGPU, record.DefinePlace:
		p.Devices.Define(r)
	case record.Stack, record.DefineStack, record.DefineFrame:
		p.TakeStack(r)
	case record.CalledFrom:
		if call := d.call(r); call == nil || !p.Sheds(call.Group()) {
			p.TakeStack(r)
		}
	case record.Lost:
		p.lose(r.OrZero(record.LostTotal))
	case record.Gap:
		p.gap(r)
	case record.Shed:
		p.shed(r)
	case record.Detach:
		p.detach(r)
		delete(d.processes, r.Process())
	default:
		if r.Call() == 0 {
			p.watched(r)
		} else if call := d.call(r); call != nil && !p.Sheds(call.Group()) {
			p.hit(job.Hit{Record: r, Function: call, On: p.Thread(r.Thread())})
		}
	}
}

// call returns the function that a record is of, or nil.
func (d *decoder) call(r record.Record) *job.Call {
	if int(r.Call()) >= len(d.calls) {
		return nil
	}
	return d.calls[r.Call()]
}

func (d *decoder) watchedOnMachine(r record.Record) {
	if d.machine == nil {
		d.machine = newProcess(d.job.NewMachine())
	}
	d.machine.watched(r)
}

func (d *decoder) beginSegment(clock record.Record) {
	toUnix := int64(clock.OrZero(record.ClockUnix)) - clock.Time()
	if time.Duration(toUnix-d.job.ToUnix).Abs() > clockStep {
		d.job.ToUnix = toUnix
	}
	// Time passes for a job that makes no calls, too.
	d.job.Now = max(d.job.Now, clock.Time())
	d.sweep()
}

func (d *decoder) sweep() {
	d.unswept = 0
	for _, p := range d.sortedProcesses() {
		p.sweep()
	}
	if d.machine != nil {
		d.machine.sweep()
	}
}

func (d *decoder) note(p *process, r record.Record) {
	var note record.NoteInfo
	switch {
	case json.Unmarshal(r.Tail(), &note) != nil:
	case p != nil:
		p.Note(note)
	default:
		d.job.Emit(d.job.NewNote(note))
	}
}

// skipDamage says that records of any process may be missing from here on.
func (d *decoder) skipDamage() {
	e := d.job.NewEvent(event.KindLost, "damaged capture", d.job.Now)
	e.Message, e.Cure = "part of the capture is damaged", "copy it again from where it was recorded"
	d.job.Emit(e)
	for _, p := range d.sortedProcesses() {
		p.cancel()
	}
}

// finish emits all that is still pending.
func (d *decoder) finish() {
	for _, p := range d.sortedProcesses() {
		p.end(nil)
	}
	clear(d.processes)
	if d.machine != nil {
		d.machine.endLibraries()
	}
	if !d.ended {
		d.job.Emit(d.job.NewNote(record.NoteInfo{
			Code:    event.NoteCutShort,
			Message: "the capture stops before the end of its trace: it is still being written, gtrace was killed, or the disk or a copy failed",
		}))
	}
}

func (d *decoder) sortedProcesses() []*process {
	var sorted []*process
	for _, handle := range slices.Sorted(maps.Keys(d.processes)) {
		sorted = append(sorted, d.processes[handle])
	}
	return sorted
}
