package job

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// maxNotes bounds the distinct notes of one process.
const maxNotes = 64

// A Process is one program image of a traced process.
type Process struct {
	job  *Job
	info record.ProcessInfo
	rank worldRank
	// LastHit is the time of its latest record, or of the attach.
	LastHit int64

	// Devices is filled in for a process that uses ROCm.
	Devices Devices
	// CUPTI says that the agent names and times all work, and Replays that a graph has been launched.
	CUPTI, Replays bool

	shed      shed
	threads   map[uint32]*Thread
	addresses map[uint64]*Address
	stacks    stacks
	streams   map[streamKey]*Stream
	// allStreams has those that were destroyed with work pending, too.
	allStreams []*Stream
	notes      []record.NoteInfo
	memory     memory
	batches    uint64
	launches   uint64
	// severalGPUs says that the default stream and the context are not the same for all calls.
	severalGPUs bool
}

// NewProcess adds a process to the job.
func (j *Job) NewProcess(info record.ProcessInfo) *Process {
	p := &Process{
		job: j, info: info, rank: newWorldRank(info), LastHit: info.Attached, memory: newMemory(),
		stacks:  stacks{map[uint64]string{}, map[uint64]Stack{}},
		threads: map[uint32]*Thread{}, addresses: map[uint64]*Address{}, streams: map[streamKey]*Stream{},
	}
	j.processes, j.Host = append(j.processes, p), cmp.Or(j.Host, info.Host)
	return p
}

// NewMachine returns the stand-in for a process that takes the records which concern none.
func (j *Job) NewMachine() *Process {
	p := j.NewProcess(record.ProcessInfo{})
	p.rank = worldRank{released: true}
	return p
}

// A Call is a probed function.
type Call struct {
	Name string
	// Flags are those of a record.DefineCall.
	Flags uint64
}

// A Hit is a record with its definitions looked up. For one that no probe sent, Function and On are
// blank.
type Hit struct {
	record.Record
	Function *Call
	On       *Thread
}

// Optional returns a field as an event holds it.
func (h Hit) Optional(f record.Field) event.Optional[uint64] {
	value, ok := h.Get(f)
	return event.Optional[uint64]{Value: value, OK: ok}
}

// Int returns a field that is a C int.
func (h Hit) Int(f record.Field) event.Optional[int] {
	value, ok := h.Get(f)
	return event.Optional[int]{Value: int(int32(value)), OK: ok}
}

// TimeIn returns a field that is a time, and keeps it from being later than the record, which is when gtrace read it.
func (h Hit) TimeIn(f record.Field) int64 {
	if at, ok := h.Get(f); ok && at < uint64(h.Time()) {
		return int64(at)
	}
	return h.Time()
}

// NewEvent returns an event for a call.
func (p *Process) NewEvent(kind event.Kind, name string, h Hit) *Pending {
	e := p.job.NewEvent(kind, name, h.Time())
	e.TID, e.Thread = int(h.On.ID), h.On.Name
	h.On.current = e.Ref()
	if pointers := h.Kind().Pointers(); pointers.Stack {
		var caller *Address
		if len(pointers.Code) > 0 {
			caller = p.Address(h, pointers.Code[0])
		}
		p.StackOf(h, caller).Give(e)
	}
	return e
}

// NewFact returns an event that belongs to no thread.
func (p *Process) NewFact(kind event.Kind, name string, time int64) *Pending {
	return p.job.NewEvent(kind, name, time)
}

// Emit makes an event and its riders ready to be read.
func (p *Process) Emit(e *Pending) {
	if whole := e.PartOf; whole != nil {
		whole.take(e)
		defer whole.emitIfDone()
	}
	for _, rider := range e.Riders {
		if rider.Captured = e.Captured; rider.Span.Timing == event.Untimed {
			rider.Span = e.Span
		}
	}
	if !e.Unseen {
		p.emitOrHold(e)
	}
	for _, rider := range e.Riders {
		p.emitOrHold(rider)
	}
}

// FromUnix returns the time of the records for a Unix time.
func (p *Process) FromUnix(unix uint64) int64 { return int64(unix) - p.job.ToUnix }

// NewLaunch returns the number for a kernel.
func (p *Process) NewLaunch() uint64 {
	p.launches++
	return p.launches
}

// Note keeps something to say about the process until it ends, when its rank is known.
func (p *Process) Note(note record.NoteInfo) {
	if len(p.notes) < maxNotes && !slices.Contains(p.notes, note) {
		p.notes = append(p.notes, note)
	}
}

// NewNote returns the event for a note.
func (j *Job) NewNote(note record.NoteInfo) *Pending {
	e := j.NewEvent(event.KindNote, note.Code, j.Now)
	e.Message, e.Cure = note.Message, note.Cure
	return e
}

// Sweep lets go of what has waited too long. It must be called only between segments, after which
// every definition is restated.
func (p *Process) Sweep() {
	p.releaseIfDue()
	p.sweepStreams()
	p.stacks.sweep()
	if len(p.addresses) > maxTableSize {
		clear(p.addresses)
	}
	if len(p.threads) > maxIdleThreads {
		maps.DeleteFunc(p.threads, func(_ uint32, t *Thread) bool { return len(t.open) == 0 })
	}
}

// End emits the work that is still queued, and then the process's own event.
func (p *Process) End(cost *event.Cost) {
	for _, s := range p.allStreams {
		s.expire(len(s.entries()))
		s.release(len(s.late))
	}
	p.job.processes = slices.DeleteFunc(p.job.processes, func(other *Process) bool { return other == p })
	p.release()
	for _, note := range p.notes {
		p.Emit(p.job.NewNote(note))
	}
	e := p.NewFact(event.KindProcess, p.info.Command, p.info.Attached)
	e.HostDuration, e.Cost = event.Some(p.job.watchedSince(p.info.Attached)), cost
	p.Emit(e)
}
