package nccl

import (
	"fmt"

	"github.com/gtrace/gtrace/decode/internal/cuda"
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/record"
)

// maxRuns is some seconds' worth of the smallest collectives.
const maxRuns = 1 << 15

// A Plugin joins what NCCL tells a profiler plugin to the launches that the probes saw.
//
// NCCL tells of a plan's tasks right after its launch, on the same thread. While a graph is running it
// leaves that to a thread of the driver's, which may come before the launch or long after it. That
// thread also tells of each replay of a plan that was captured while the plugin was listening.
type Plugin struct {
	process *job.Process
	comms   job.Table[uint64, *communicator]
	// heard says that a plugin is listening, and guessed that some launch came with no plan.
	heard, guessed bool

	// The launches that have no run yet: each thread's last, and by slot those that may be deferred.
	latest   job.Table[uint32, *launch]
	deferred job.Table[uint64, *launch]
	// early holds, by slot, the last run that has no launch.
	early job.Table[uint64, *run]

	// runs may yet be reported on, oldest first.
	runs []*run
	// open holds each thread's latest run.
	open   job.Table[uint32, *run]
	tasks  map[uint64]*task
	clocks job.Table[clockKey, *gpuClock]
	steps  job.Table[commKey, step]
	told   job.Table[commKey, *toldComm]
}

// A launch is a kernel with the calls that it carries.
type launch struct {
	kernel job.Ref
	time   int64
	comm   *communicator
	calls  []*call
	slot   uint64
	taken  bool
}

func newPlugin(process *job.Process, comms job.Table[uint64, *communicator]) *Plugin {
	return &Plugin{
		process: process, comms: comms, latest: job.Table[uint32, *launch]{}, deferred: job.Table[uint64, *launch]{},
		early: job.Table[uint64, *run]{}, open: job.Table[uint32, *run]{}, tasks: map[uint64]*task{},
		clocks: job.Table[clockKey, *gpuClock]{}, told: job.Table[commKey, *toldComm]{},
		steps: job.Table[commKey, step]{},
	}
}

// Listening says that a plugin will be told of the plans from now on.
func (p *Plugin) Listening() { p.heard = true }

func (p *Plugin) forgetLaunch(by *job.Thread) { delete(p.latest, by.ID) }

func (p *Plugin) launched(l cuda.Launch, of *plan, calls []*call) {
	if of.captured || len(calls) == 0 {
		return
	}
	p.guessed = p.guessed || of.guessed
	made := &launch{kernel: l.Kernel.Ref(), time: l.Kernel.Time, comm: of.comm, calls: calls, slot: of.deferredSlot}
	// NCCL reuses its plans, but no run can come before its calls.
	if r := p.early[made.slot]; r != nil && !r.final && r.began > calls[len(calls)-1].event.Time {
		delete(p.early, made.slot)
		p.join(r, made)
		return
	}
	p.latest.Put(l.Thread.ID, made)
	if made.slot != 0 {
		p.deferred.Put(made.slot, made)
	}
}

// StartRun says that the thread's next tasks are those of one run of the plan that has this slot.
func (p *Plugin) StartRun(on *job.Thread, slot uint64) {
	p.heard = true
	if len(p.runs) >= maxRuns {
		p.Cancel()
		p.process.Note(record.NoteInfo{
			Code:    "agent_channels_crowded",
			Message: fmt.Sprintf("some collectives have no times of their own, because more than %d launches were waiting for theirs", maxRuns),
		})
		return
	}
	r := &run{plugin: p, began: p.process.Now()}
	p.runs = append(p.runs, r)
	p.open.Put(on.ID, r)
	for _, l := range []*launch{p.latest[on.ID], p.deferred[slot]} {
		if l != nil && !l.taken && l.kernel.Get() != nil {
			p.join(r, l)
			return
		}
	}
	if slot != 0 {
		p.early.Put(slot, r)
	}
}

func (p *Plugin) join(r *run, l *launch) {
	r.launch, l.taken = l, true
	delete(p.deferred, l.slot)
	l.kernel.Get().AwaitParts(r)
}

// AddTask adds to the thread's run. Reports name the task by its handle.
func (p *Plugin) AddTask(on *job.Thread, handle uint64, described Task) {
	r := p.open[on.ID]
	if r == nil || r.final || len(r.tasks) >= maxCalls {
		return
	}
	t := &task{Task: described, run: r, handle: handle, planned: p.process.Now()}
	r.tasks = append(r.tasks, t)
	if handle != 0 {
		p.tasks[handle] = t
	}
}

// Report takes the times of one channel's part of a task.
func (p *Plugin) Report(handle uint64, report Report) {
	if t := p.tasks[handle]; t != nil {
		t.add(report)
		t.run.reported = p.process.Now()
		t.run.learn(report)
	}
}

// Sweep lets go of the runs about which no more will be heard.
func (p *Plugin) Sweep() { p.settle(false) }

// End is Sweep for when nothing more will be heard at all.
func (p *Plugin) End() { p.settle(true) }

// Cancel says that records were lost. A run can then be trusted only if all its reports are counted.
func (p *Plugin) Cancel() {
	for _, r := range p.runs {
		r.lossy = true
	}
	clear(p.latest)
	clear(p.deferred)
	clear(p.early)
	clear(p.open)
}

func (p *Plugin) settle(all bool) {
	checkOrder(p.runs)
	kept := p.runs[:0]
	waiting := map[commKey]bool{}
	for _, r := range p.runs {
		comm := r.comm()
		if r.final = all || !waiting[comm] && r.isOver(); !r.final {
			kept, waiting[comm] = append(kept, r), comm != commKey{}
			continue
		}
		for _, t := range r.tasks {
			if p.tasks[t.handle] == t {
				delete(p.tasks, t.handle)
			}
		}
		r.finish()
	}
	clear(p.runs[len(kept):])
	p.runs = kept
}
