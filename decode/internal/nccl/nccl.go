// Package nccl says what the records of NCCL and RCCL mean. It follows each call from the API,
// through its group and its plan, to the kernel that carries it.
package nccl

import (
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// A Decoder decodes one process's records.
type Decoder struct {
	// Plugin takes what NCCL tells a profiler plugin.
	Plugin *Plugin

	process *job.Process
	comms   job.Table[uint64, *communicator]
	// device is that of the process's first communicator.
	device event.Optional[int]

	// calls have been made and not yet launched, oldest first.
	calls []*call
	// issues counts the groups, and the calls outside any. groups counts the former alone.
	issues, groups uint64

	// By thread: its open group, its last call, and the plan that it is about to launch.
	open     map[uint32]*group
	previous job.Table[uint32, arguments]
	plans    map[uint32]*plan
	// innerGroups counts the groups that RCCL itself has open on each thread.
	innerGroups job.Table[uint32, int]
	// carried holds the threads whose last calls were queued without their launch.
	carried job.Table[uint32, bool]
}

// New returns a Decoder.
func New(process *job.Process) *Decoder {
	d := &Decoder{
		process: process, comms: job.Table[uint64, *communicator]{}, open: map[uint32]*group{},
		previous: job.Table[uint32, arguments]{}, plans: map[uint32]*plan{}, innerGroups: job.Table[uint32, int]{},
		carried: job.Table[uint32, bool]{},
	}
	d.Plugin = newPlugin(process, d.comms)
	return d
}

// Decode takes one record.
func (d *Decoder) Decode(h job.Hit) {
	d.process.UsesGPU()
	if d.isInner(h) {
		return
	}
	switch h.Kind() {
	case record.Collective:
		delete(d.carried, h.On.ID)
		d.collective(h)
		d.carryUnplanned()
	case record.GroupStart:
		d.startGroup(h)
	case record.GroupEnd:
		d.endGroup(h)
		d.carryUnplanned()
	case record.CommCreate:
		d.createComm(h)
	case record.CommEnd:
		d.endComm(h)
	case record.Plan:
		delete(d.carried, h.On.ID)
		d.plan(h)
		d.listed(h.On, h.OrZero(record.PlanTasks))
	case record.Task:
		d.task(h)
		d.listed(h.On, h.OrZero(record.TaskNext))
	case record.ProxyDone:
		d.proxyDone(h)
	}
}

// Cancel emits what is pending as it stands, since its launch or its end may have been lost.
func (d *Decoder) Cancel() {
	d.abandon(func(*call) bool { return true })
	for _, c := range d.comms {
		c.order.restart(0)
	}
	clear(d.plans)
	clear(d.previous)
	clear(d.innerGroups)
	for _, e := range d.takeGroups() {
		d.process.Emit(e)
	}
}

// End emits what is pending.
func (d *Decoder) End() {
	d.abandon(func(*call) bool { return true })
	for _, e := range d.takeGroups() {
		d.process.MarkUnfinished(e)
		d.process.Emit(e)
	}
}
