package nccl

import (
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

const (
	maxRanks = 1 << 24
	// inProgress is what a non-blocking communicator returns for a call that has begun well.
	inProgress = 7
)

type communicator struct {
	*event.Communicator
	bus event.Optional[uint64]
	gpu string

	// The least that each of NCCL's counters can read next. One that reads less is not advancing.
	nextSequence [record.SequencedFunctions]uint64
	nextOp       uint64
	order        order

	proxyThread uint64
	// watched lists the launches for which the network thread may yet report, oldest first.
	watched []watchedLaunch
	// placedUntil is the end of its last kernel that its channels have timed.
	placedUntil int64
}

// comm returns the communicator that a record describes. One that fails a check has only its handle.
func (d *Decoder) comm(h job.Hit) *communicator {
	view, bus := event.Communicator{Handle: h.OrZero(record.CommHandle)}, event.Optional[uint64]{}
	known := d.comms[view.Handle]
	rank, ranks := h.Int(record.CommRank), h.Int(record.CommRanks)
	if rank.OK && ranks.OK && 0 <= rank.Value && rank.Value < ranks.Value && ranks.Value <= maxRanks {
		view.Rank, view.Ranks, bus = rank, ranks, h.Optional(record.CommBus)
		// A communicator that is still being set up has zeros.
		if hash := h.OrZero(record.CommHash); hash != 0 {
			view.Hash = event.Some(hash)
		}
		if nodes := h.Int(record.CommNodes); nodes.Value > 0 && nodes.Value <= ranks.Value {
			view.Nodes = nodes
		}
		if device := h.Int(record.CommDevice); device.Value >= 0 {
			view.Device = device
		}
		if known != nil && known.Name == string(h.Tail()) {
			view.Name = known.Name
		} else {
			view.Name = string(h.Tail())
		}
	}
	if known != nil && *known.Communicator == view && known.bus == bus {
		return known
	}
	return d.addComm(view, bus)
}

func (d *Decoder) addComm(view event.Communicator, bus event.Optional[uint64]) *communicator {
	c := &communicator{Communicator: &view, bus: bus, gpu: job.BusAddress(bus.Value)}
	if view.Rank.OK {
		d.process.JoinCommunicator(view.Rank.Value, view.Ranks.Value)
	}
	if !d.device.OK {
		d.device = view.Device
	} else if view.Device.OK && view.Device != d.device {
		d.process.UsesSeveralGPUs()
	}
	d.comms.Put(view.Handle, c)
	return c
}

func (c *communicator) label(e *job.Pending) { e.Comm, e.GPU = c.Communicator, c.gpu }

func (d *Decoder) createComm(h job.Hit) {
	e := d.process.NewEvent(event.KindComm, h.Function.Name, h)
	deferred := d.open[h.On.ID] != nil
	d.process.Await(h, e, func(e *job.Pending, outcome job.Outcome, result job.Hit) {
		if outcome == job.Succeeded || outcome == job.Failed && e.Status.Value == inProgress {
			handle := result.OrZero(record.CommHandle)
			delete(d.comms, handle)
			switch {
			case handle == 0: // a rank that a split leaves out, or one that NCCL has yet to hand over
			case deferred || outcome == job.Failed: // another thread is still filling it in
				e.Comm = &event.Communicator{Handle: handle}
			default:
				c := d.comm(result)
				c.label(e)
				c.order.restart(c.Hash.Value)
			}
		}
		d.emitCall(e, outcome, result)
	})
}

func (d *Decoder) endComm(h job.Hit) {
	e := d.process.NewEvent(event.KindComm, h.Function.Name, h)
	c := d.comm(h)
	c.label(e)
	d.abandon(func(pending *call) bool { return pending.comm == c && pending.ready })
	delete(d.comms, c.Handle)
	d.process.Await(h, e, d.emitCall)
}

// emitCall is the job.Ending of NCCL's calls.
func (d *Decoder) emitCall(e *job.Pending, _ job.Outcome, _ job.Hit) {
	if e.Status.Value == inProgress {
		e.Status = event.Optional[int64]{}
	}
	d.process.Emit(e)
}
