package nccl

import (
	"cmp"
	"slices"

	"github.com/gtrace/gtrace/decode/internal/cuda"
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// maxPlans bounds the threads that have made a plan and not launched it.
const maxPlans = 4096

// A plan is one kernel's worth of a communicator's calls.
type plan struct {
	// comm is nil if none of its calls was seen.
	comm     *communicator
	issue    uint64
	kernel   *job.Address
	captured bool
	// onlyTasks says that the plan holds nothing but the collectives of its Task records.
	onlyTasks bool
	// oneCall says that each call of a group has a kernel of its own, in their order.
	oneCall bool
	// sequence holds the numbers that NCCL is about to give out.
	sequence [record.SequencedFunctions]event.Optional[uint64]
	// The plan's range in the communicator's count of collectives of all types.
	firstOp   event.Optional[uint64]
	ops       uint64
	usesProxy bool
	// deferredSlot is its record.PlanEventSlot, if a plugin may hear of it on another thread.
	deferredSlot uint64
	// guessed says that NCCL's own was not seen.
	guessed bool
	// whole says that all its Task records have come.
	whole bool
}

func (d *Decoder) plan(h job.Hit) {
	handle := h.OrZero(record.PlanComm)
	if h.OrZero(record.PlanOwnComm) != handle {
		delete(d.plans, h.On.ID)
		d.process.Note(record.NoteInfo{
			Code:    "nccl_plan_unreadable",
			Message: "NCCL's plans do not match its debug information, so collectives have no sequence number or algorithm",
		})
		return
	}
	p := &plan{
		comm: d.comms[handle], kernel: d.process.Address(h, record.PlanKernel), captured: h.OrZero(record.PlanCaptured) != 0,
		onlyTasks: h.OrZero(record.PlanTasks) != 0 && h.OrZero(record.PlanPeerTasks) == 0 && h.OrZero(record.PlanBroadcastTasks) == 0,
	}
	if len(d.plans) >= maxPlans {
		clear(d.plans)
	}
	d.plans[h.On.ID] = p
	if p.comm == nil {
		return
	}
	p.issue = d.latestIssue(p.comm)
	if !p.captured {
		d.readCounters(p, h)
	}
}

func (d *Decoder) readCounters(p *plan, h job.Hit) {
	if h.OrZero(record.PlanDeferred) != 0 {
		p.deferredSlot = h.OrZero(record.PlanEventSlot)
		if !d.Plugin.heard {
			d.process.Note(record.NoteInfo{
				Code:    "nccl_sequence_deferred",
				Message: "some collectives have no sequence number and may not be matched across ranks, because NCCL counts them late while a graph exists",
			})
		}
		return
	}
	for i := range p.sequence {
		p.sequence[i] = h.Optional(record.PlanSequence + record.Field(i))
	}
	// The releases that keep sequences count only the plans that use the network thread.
	p.usesProxy = h.OrZero(record.PlanUsesProxy) != 0
	if first, ok := h.Get(record.PlanFirstOp); ok && first >= p.comm.nextOp && (p.usesProxy || !p.sequence[0].OK) {
		p.firstOp, p.ops = event.Some(first), h.OrZero(record.PlanOps)
		p.comm.nextOp = first + p.ops
	}
	p.comm.proxyThread = h.OrZero(record.PlanProxyThread)
}

// task gives a call what NCCL has decided about it. NCCL sorts a group's tasks and numbers them in
// that order, so the call is found by its arguments.
func (d *Decoder) task(h job.Hit) {
	p, function := d.plans[h.On.ID], record.NCCLFunction(h.OrZero(record.TaskFunction))
	if p == nil || p.comm == nil {
		return
	}
	// RCCL has types of task of its own, such as its all-to-all around a ring.
	if function >= record.SequencedFunctions {
		p.onlyTasks = false
		return
	}
	sequence := p.sequence[function]
	p.sequence[function].Value++
	if sequence.OK = sequence.OK && sequence.Value >= p.comm.nextSequence[function]; sequence.OK {
		p.comm.nextSequence[function] = sequence.Value + 1
	}

	// AllGather and Broadcast tasks are rewritten to bytes, so sizes are compared and not counts.
	bytes := h.OrZero(record.TaskCount) * pick(dataTypes, h.Record, record.TaskType).size
	for _, c := range d.calls {
		if c.comm != p.comm || c.issue != p.issue || c.plan != nil || c.function != function ||
			c.receive != h.OrZero(record.TaskReceive) || c.send != 0 && c.send != h.OrZero(record.TaskSend) ||
			c.event.Bytes.OK && c.event.Bytes.Value != bytes {
			continue
		}
		c.plan = p
		details := c.event.Collective
		details.Algo, details.Proto = pick(algorithms, h.Record, record.TaskAlgorithm), pick(protocols, h.Record, record.TaskProtocol)
		if channels := h.Int(record.TaskChannels); channels.Value > 0 {
			details.Channels = channels
		}
		if sequence.OK {
			details.Seq = sequence
		}
		return
	}
}

// Launched links a kernel to the calls that it carries, if it is NCCL's.
func (d *Decoder) Launched(l cuda.Launch) {
	if d.carried[l.Thread.ID] && l.ByNCCL {
		return // its probe has come back in the middle of the call
	}
	d.Plugin.forgetLaunch(l.Thread)
	if p := d.takePlan(l); p != nil {
		d.board(p, l)
	}
}

// board makes a plan's calls the riders of a kernel.
func (d *Decoder) board(p *plan, l cuda.Launch) {
	if p.kernel.IsSymbol() && l.Kernel.NamedBy != event.ByCodeObject {
		l.Kernel.Name, l.Kernel.NamedBy = p.kernel.Name(), event.ByStub
	}
	l.Kernel.Captured = p.captured
	if p.comm == nil {
		return
	}
	l.Kernel.GPU = cmp.Or(l.Kernel.GPU, p.comm.gpu)
	calls := d.takeCalls(p)
	for _, c := range calls {
		c.event.Launch, c.event.Collective.Kernel = l.Kernel.Launch, l.Kernel.Name
		c.event.GPU = cmp.Or(c.event.GPU, l.Kernel.GPU)
		l.Kernel.Riders = append(l.Kernel.Riders, c.event)
	}
	d.match(p, calls)
	if !d.process.Sheds(record.Network) {
		p.watch(l.Kernel)
	}
	d.Plugin.launched(l, p, calls)
}

// takePlan returns the plan that a launch carries out, or nil.
func (d *Decoder) takePlan(l cuda.Launch) *plan {
	p := d.plans[l.Thread.ID]
	delete(d.plans, l.Thread.ID)
	// On AMD a launch is seen only once it is in a queue. A plan that went into a graph, or whose
	// launch failed, is left over when the thread's next kernel comes.
	if p == nil || l.Kernel.Packet != nil && (p.captured || !l.ByNCCL) {
		return d.guessPlan(l)
	}
	return p
}

func (p *plan) mayHold(c *call) bool {
	return c.plan == p || !p.onlyTasks && c.comm == p.comm && c.issue == p.issue
}

func (d *Decoder) takeCalls(p *plan) []*call {
	if p.oneCall {
		if i := slices.IndexFunc(d.calls, func(c *call) bool { return p.mayHold(c) && !c.empty() }); i >= 0 {
			first := d.calls[i]
			return d.take(func(c *call) bool { return c == first })
		}
	}
	if calls := d.take(func(c *call) bool { return p.mayHold(c) && !c.empty() }); len(calls) > 0 {
		return calls
	}
	return d.take(p.mayHold)
}
