package nccl

import (
	"slices"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// maxCalls is above the sends and receives of an all-to-all among thousands of ranks.
const maxCalls = 1 << 14

// A call is a collective, a send or a receive that has not been launched yet.
type call struct {
	event *job.Pending
	comm  *communicator
	arguments
	stream *job.Stream
	thread *job.Thread
	// issue is shared by the calls that NCCL launches together. They are ready once their group ends.
	issue uint64
	ready bool
	// plan is set once a task has been matched with the call.
	plan *plan
}

// empty reports whether a call has nothing to move. Only old releases launch a kernel for it.
func (c *call) empty() bool {
	return c.count == 0 && c.event.Collective.Count.OK && !c.event.Collective.Peer.OK
}

// arguments tell a call from its neighbours.
type arguments struct {
	function              record.NCCLFunction
	handle, count         uint64
	send, receive, caller uint64
	probe                 uint16
}

func (d *Decoder) collective(h job.Hit) {
	a := arguments{
		function: record.NCCLFunction(h.OrZero(record.CollectiveFunction)),
		handle:   h.OrZero(record.CommHandle), count: h.OrZero(record.CollectiveCount),
		send: h.OrZero(record.CollectiveSend), receive: h.OrZero(record.CollectiveReceive),
		caller: h.OrZero(record.CollectiveCaller), probe: h.Call(),
	}
	traits, known := functions[a.function]
	if !known || d.forwarded(h, a) {
		return
	}
	c := &call{comm: d.comm(h), arguments: a, stream: d.process.Stream(h, record.CollectiveStream), thread: h.On}
	c.event = d.newCollective(h, traits, c)
	d.joinGroup(c)

	switch {
	case c.event.Captured:
		d.process.Emit(c.event) // it does not run
	case c.comm.Ranks.Value == 1 && !traits.hasPeer:
		d.process.Submit(c.stream, h.On, c.event) // it is at most a copy, made at once
	default:
		if len(d.calls) >= maxCalls {
			d.abandon(func(*call) bool { return true })
		}
		d.calls = append(d.calls, c)
	}
}

// forwarded reports whether a call is the thread's last one again, handed by one of NCCL's entry
// points to another, as ncclBcast hands its own to ncclBroadcast.
func (d *Decoder) forwarded(h job.Hit, a arguments) bool {
	outer, ok := d.previous[h.On.ID]
	same := ok && outer.probe != a.probe && outer.function == a.function && outer.handle == a.handle &&
		outer.count == a.count && outer.receive == a.receive
	// A tail call leaves the outer call's return address in place.
	if same && (outer.caller == a.caller || d.process.Address(h, record.CollectiveCaller).InNCCL()) {
		delete(d.previous, h.On.ID)
		return true
	}
	d.previous.Put(h.On.ID, a)
	return false
}

func (d *Decoder) newCollective(h job.Hit, traits traits, c *call) *job.Pending {
	e := d.process.NewEvent(event.KindCollective, traits.name, h)
	c.comm.label(e)
	if c.stream != nil && c.comm.gpu != "" {
		c.stream.GPU = c.comm.gpu
	}
	c.stream.Label(e)

	dtype := pick(dataTypes, h.Record, record.CollectiveType)
	e.Collective = &event.CollectiveCall{Count: h.Optional(record.CollectiveCount), DataType: dtype.name}
	if e.Collective.Count.OK && dtype.size != 0 {
		e.Bytes = event.Some(c.count * dtype.size)
	}
	if traits.reduces {
		e.Collective.Op = pick(reductions, h.Record, record.CollectiveOp)
	}
	if traits.hasRoot {
		e.Collective.Root = h.Int(record.CollectivePeer)
	}
	if traits.hasPeer {
		e.Collective.Peer = h.Int(record.CollectivePeer)
	}
	return e
}

// take removes the calls that match, and returns them.
func (d *Decoder) take(matches func(*call) bool) (taken []*call) {
	d.calls = slices.DeleteFunc(d.calls, func(c *call) bool {
		if !matches(c) {
			return false
		}
		taken = append(taken, c)
		return true
	})
	return taken
}

// abandon emits the calls that match without a kernel or a span.
func (d *Decoder) abandon(matches func(*call) bool) {
	for _, c := range d.take(matches) {
		if !c.empty() {
			c.comm.order.restart(0) // its peers may have counted it
		}
		d.process.Emit(c.event)
	}
}

// latestIssue returns the issue that a communicator is launching. A job may not call again before
// its last call is launched, so any older call has failed or needed no kernel, and is abandoned.
func (d *Decoder) latestIssue(comm *communicator) (issue uint64) {
	for _, c := range d.calls {
		if c.comm == comm && c.ready {
			issue = max(issue, c.issue)
		}
	}
	d.abandon(func(c *call) bool { return c.comm == comm && c.ready && c.issue < issue })
	return issue
}
