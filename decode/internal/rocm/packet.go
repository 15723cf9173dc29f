package rocm

import (
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/aql"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

const unknownKernel = "unknown kernel"

func (d *Decoder) packet(h job.Hit) {
	if len(h.Tail()) < aql.Size {
		return
	}
	index, read := h.OrZero(record.PacketIndex), h.OrZero(record.PacketReadIndex)
	own := index == h.OrZero(record.PacketRung)
	q, isNew := d.queueOf(h.OrZero(record.PacketQueue), h.OrZero(record.PacketQueueID), min(index, read))
	if isNew && own && read == index { // nothing was ahead of it
		q.previous.floor = h.Time()
	} else if isNew {
		q.previous.floor = d.process.Started()
	}
	q.rungBy(h.On.ID)
	if s := d.reach(q, index); s != nil {
		if s.work == nil {
			d.fill(s, q, h)
		}
		if own && !s.claimed {
			d.attribute(q, s, h, true)
		}
	}
	q.excusing = false
	if written, ok := h.Get(record.PacketWriteIndex); ok {
		q.wasUnwritten(written, h.Time())
	}
	d.advance(q, read, h.Time(), int64(h.OrZero(record.PacketReadBy)))
	d.drain(q)
}

// fill takes the first record of a packet.
func (d *Decoder) fill(s *slot, q *queue, h job.Hit) {
	packet := (*aql.Packet)(h.Tail())
	if !packet.Consumed() {
		q.ordered = packet.WaitsForEarlier()
	}
	s.ordered, s.idle, s.seen = q.ordered, packet.WaitsForNothingElse(), h.Time()

	e := d.process.NewEvent(event.KindBarrier, packet.Type().String(), h)
	e.Packet = &event.Packet{Queue: q.id, Index: h.OrZero(record.PacketIndex)}
	if gpu := d.process.Devices.OfQueue(q.address, q.id); gpu != nil {
		q.gpu, e.GPU = gpu, gpu.Name
	}
	if s.work, s.kernel = e, packet.Type() == aql.Kernel; s.kernel {
		d.describeKernel(e, packet)
		d.HIP.count(h.On)
	}
	if handle := packet.Signal(); handle != 0 {
		s.signal = d.await(handle, h.Time(), q.gpu)
		s.signal.queue, s.signal.timed = q, h.OrZero(record.PacketProfiling) != 0
	}
	d.attribute(q, s, h, false)
}

func (d *Decoder) describeKernel(e *job.Pending, packet *aql.Packet) {
	e.Kind, e.Name, e.Launch = event.KindKernel, unknownKernel, d.process.NewLaunch()
	e.Block, e.Packet.WorkItems = packet.Block(), packet.WorkItems()
	e.Grid = inBlocks(e.Packet.WorkItems, e.Block)
	e.Packet.Scratch, e.Packet.LDS = event.Some(uint64(packet.Scratch())), event.Some(uint64(packet.LDS()))
	if descriptor := d.process.AddressAt(packet.KernelObject()); descriptor != nil {
		e.Name, e.NamedBy = descriptor.Name(), event.ByCodeObject
		return
	}
	d.process.Note(record.NoteInfo{
		Code:    "kernel_in_no_code_object",
		Message: "some kernels have no name: their code is in no code object, or was gone before it could be read",
	})
}

func inBlocks(items, block [3]uint32) (grid [3]uint32) {
	for i := range grid {
		if block[i] == 0 {
			return [3]uint32{}
		}
		grid[i] = uint32((uint64(items[i]) + uint64(block[i]) - 1) / uint64(block[i]))
	}
	return grid
}

// attribute gives a packet to the thread whose doorbell found it. That is sure to be right only for
// the packet whose index the doorbell has, which is then its own.
func (d *Decoder) attribute(q *queue, s *slot, h job.Hit, own bool) {
	s.claimed, s.inGraph = own, d.HIP.replaysGraph(h.On)
	s.work.TID, s.work.Thread, s.work.Stream = int(h.On.ID), h.On.Name, ""
	job.Stack{}.Give(s.work)
	scope := d.HIP.scopes[h.On.ID]
	if own && scope != nil {
		scope.lastQueue, scope.lastIndex = q, s.work.Packet.Index
		if s.kernel && scope.bytes.OK {
			s.copying = scope
		}
	}
	if s.kernel {
		s.floor = max(s.floor, d.HIP.claim(s.work, h.On, own))
	} else if scope != nil {
		scope.label(s.work)
	}
}
