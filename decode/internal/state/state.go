// Package state says what the records of a snapshot mean.
package state

import (
	"encoding/json"
	"fmt"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// maxHeld is above what a snapshot writes of one process.
const maxHeld = 1 << 14

// A Decoder holds one process's states until all have come, since its communicators may give it its rank.
type Decoder struct {
	process      *job.Process
	since, until int64
	comms        map[uint64]*event.Communicator
	held         []*job.Pending
}

// New returns the Decoder of a process.
func New(p *job.Process) *Decoder { return &Decoder{process: p} }

// Decode takes a record of a snapshot.
func (d *Decoder) Decode(h job.Hit) {
	switch h.Kind() {
	case record.StateOfProcess:
		with(h, func(s record.ProcessState) { d.begin(s, h.Time()) })
	case record.StateOfComm:
		with(h, d.comm)
	case record.StateOfThread:
		with(h, d.thread)
	case record.StateOfQueue:
		with(h, d.queue)
	case record.StateOfDead:
		with(h, d.dead)
	}
}

func with[T any](h job.Hit, use func(T)) {
	var state T
	if json.Unmarshal(h.Tail(), &state) == nil {
		use(state)
	}
}

func (d *Decoder) begin(s record.ProcessState, now int64) {
	d.End()
	d.since, d.until, d.comms = min(s.Since, now), now, map[uint64]*event.Communicator{}
	d.process.UsesGPU()
	d.add(event.StateOfProcess, event.State{WorldSize: d.process.WorldSize()})
}

// add returns an event that goes nowhere if the process's own state is missing.
func (d *Decoder) add(name string, state event.State) *job.Pending {
	e := d.process.NewFact(event.KindState, name, d.since)
	e.HostDuration, e.State = event.Some(d.until-d.since), &state
	if d.comms != nil && len(d.held) < maxHeld {
		d.held = append(d.held, e)
	}
	return e
}

func optional[T any](p *T) (o event.Optional[T]) {
	if p != nil {
		o = event.Some(*p)
	}
	return o
}

func (d *Decoder) comm(s record.CommState) {
	if d.comms == nil || len(d.comms) >= maxHeld || s.Rank < 0 || s.Rank >= s.Ranks {
		return
	}
	e := d.add(event.StateOfComm, event.State{Moved: s.Moved, Comm: &event.CommState{
		Issued: optional((*event.Counts)(s.Sequence)), Total: optional(s.Total), Members: s.Members,
		ProxyOps: optional(s.ProxyOps), Phase: s.Phase, Graphs: s.Graphs, Windows: s.Windows,
	}})
	e.Comm = &event.Communicator{
		Handle: s.Handle, Hash: optional(s.Hash), Name: s.Name,
		Rank: event.Some(s.Rank), Ranks: event.Some(s.Ranks), Nodes: optional(s.Nodes), Device: optional(s.Device),
	}
	if s.Bus != nil {
		e.GPU = job.BusAddress(*s.Bus)
	}
	e.Status = event.Optional[int64]{Value: int64(s.Error), OK: s.Error != 0}
	d.comms[s.Handle] = e.Comm
	d.process.JoinCommunicator(s.Rank, s.Ranks)
}

func (d *Decoder) thread(s record.ThreadState) {
	e := d.add(event.StateOfThread, event.State{Moved: s.Moved, Thread: &event.ThreadState{
		State: s.State, Syscall: s.Syscall, Inside: s.Inside, Function: s.Function, Helper: s.Helper, Asleep: s.Asleep,
	}})
	e.TID, e.Thread, e.Stack = s.TID, s.Name, s.Stack
}

func (d *Decoder) queue(s record.QueueState) {
	for i, symbol := range s.Packets {
		s.Packets[i] = job.Demangle(symbol)
	}
	e := d.add(event.StateOfQueue, event.State{Moved: s.Moved, Queue: &event.QueueState{
		ID: s.ID, Next: s.Read, Pending: s.Written - min(s.Read, s.Written), Packets: s.Packets,
	}})
	e.Packet = &event.Packet{Queue: s.ID, Index: s.Read}
	if s.GPU != nil {
		e.GPU = s.GPU.String()
	}
}

func (d *Decoder) dead(s record.DeadState) {
	dead := &event.DeadState{PID: s.PID}
	if s.Status != nil {
		dead.Exit = fmt.Sprintf("exited with status %d", *s.Status>>8&0xff)
		if signal := *s.Status & 0x7f; signal != 0 {
			dead.Exit = fmt.Sprintf("was killed by signal %d", signal)
		}
	}
	e := d.add(event.StateOfDead, event.State{Dead: dead})
	if own := d.comms[s.Comm]; own != nil && 0 <= s.Rank && s.Rank < own.Ranks.Value {
		e.Comm = &event.Communicator{Handle: own.Handle, Hash: own.Hash, Name: own.Name, Rank: event.Some(s.Rank), Ranks: own.Ranks}
	}
}

// Cancel drops a state that may lack some of its parts.
func (d *Decoder) Cancel() { d.held, d.comms = nil, nil }

// End emits what is held.
func (d *Decoder) End() {
	for _, e := range d.held {
		d.process.Emit(e)
	}
	d.Cancel()
}
