package nccl

import (
	"maps"
	"slices"

	"github.com/gtrace/gtrace/decode/internal/cuda"
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// Shed queues the calls that were waiting for a launch, if none will be seen.
func (d *Decoder) Shed(groups record.Groups) {
	if groups.Has(record.Network) {
		for _, c := range d.comms {
			for _, w := range c.watched {
				*w.progress = job.Progress{} // its last progress so far may not be its end
			}
			c.watched = nil
		}
	}
	if !groups.Has(record.Work) {
		return
	}
	for _, thread := range slices.Sorted(maps.Keys(d.plans)) {
		if p := d.plans[thread]; p.whole {
			d.carry(p, d.process.Thread(thread))
		}
	}
	d.carryUnplanned()
}

// listed follows a Plan or a Task record, which has the address of the next task. A plan that is whole stands in for
// a launch that is shed.
func (d *Decoder) listed(thread *job.Thread, next uint64) {
	p := d.plans[thread.ID]
	if p == nil {
		return
	}
	if p.whole = next == 0; p.whole && d.process.Sheds(record.Work) {
		d.carry(p, thread)
	}
}

// carryUnplanned lets the calls themselves stand in for their launch, where NCCL is stripped.
func (d *Decoder) carryUnplanned() {
	if !d.process.Sheds(record.Work) || d.process.SeesPlans() {
		return
	}
	for {
		i := slices.IndexFunc(d.calls, func(c *call) bool { return c.ready })
		if i < 0 {
			return
		}
		c := d.calls[i]
		d.carry(&plan{comm: c.comm, issue: c.issue, guessed: true}, c.thread)
	}
}

// carry queues a plan's calls on the stream of the first. Whichever stream NCCL launches on, it has those of all
// the calls wait for the kernel.
func (d *Decoder) carry(p *plan, thread *job.Thread) {
	delete(d.plans, thread.ID)
	d.carried.Put(thread.ID, true)
	d.Plugin.forgetLaunch(thread)
	i := slices.IndexFunc(d.calls, p.mayHold)
	if i < 0 {
		return
	}
	l := cuda.Launch{Kernel: d.process.NewFact(event.KindKernel, "", d.process.Now()), Stream: d.calls[i].stream, Thread: thread}
	l.Kernel.Unseen, l.Kernel.Launch = true, d.process.NewLaunch()
	d.board(p, l)
	d.process.Submit(l.Stream, thread, l.Kernel)
}
