// Package kfd says what the lines of AMD's driver mean.
package kfd

import (
	"fmt"
	"math/bits"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/internal/smi"
)

// A Decoder decodes the records of one process, or those of the machine.
type Decoder struct {
	process *job.Process
	// sequence is the number that the next record should have.
	sequence uint64
	// names holds the addresses of the GPUs whose streams have been read, by KFD's id.
	names job.Table[uint32, string]

	open     map[pairKey][]start
	opened   int
	serial   uint64
	counters job.Table[counterKey, *counter]
}

// New returns a Decoder.
func New(process *job.Process) *Decoder {
	return &Decoder{
		process: process, names: job.Table[uint32, string]{}, open: map[pairKey][]start{}, counters: job.Table[counterKey, *counter]{},
	}
}

// A report is a line, and where and when it was found.
type report struct {
	smi.Line
	// stream is the zero Agent where the line's GPU is not known.
	stream event.Agent
	// at is the line's own time, or else the best that is known.
	at int64
	// live says that gtrace read the line as it came, so that at is close to the truth in any case.
	live bool
	// owned says that the line concerns the Decoder's process, and not the machine.
	owned bool
}

// Decode takes one record.
func (d *Decoder) Decode(h job.Hit) {
	if sequence, ok := h.Get(record.SMISequence); ok {
		if sequence != d.sequence {
			d.abandon(event.Agent{}) // part of the capture is missing
		}
		d.sequence = sequence + 1
	}
	stream := event.Agent{ID: uint32(h.OrZero(record.SMIGPUID))}
	if address, ok := h.Get(record.SMIGPU); ok && d.names[stream.ID] == "" {
		d.names.Put(stream.ID, record.PCI(address).String())
	}
	switch h.Kind() {
	case record.SMILine:
		pageSize := h.OrZero(record.SMIPageSize)
		if bits.OnesCount64(pageSize) != 1 {
			return
		}
		parser := smi.Stream{PageSize: pageSize, IsGPU: func(id uint32) bool { return id == stream.ID }}
		r := report{Line: parser.Parse(string(h.Tail())), stream: stream, at: h.TimeIn(record.SMIRead), live: true, owned: h.Process() != 0}
		d.take(r)
	case record.SMILoss:
		d.lose(loss{
			cause: h.OrZero(record.SMICause), gpu: stream, count: h.Optional(record.SMICount),
			since: h.TimeIn(record.SMISince), until: h.TimeIn(record.SMIRead),
		})
	case record.SMIBreak:
		d.abandon(stream)
	}
}

func (d *Decoder) take(r report) {
	if r.Time.OK {
		r.at = r.Time.Value
	}
	if r.owned {
		d.process.UsesGPU()
	}
	switch r.Kind {
	case smi.MigrateStart, smi.PageFaultStart, smi.QueueEviction, smi.PreReset:
		d.begin(r)
	case smi.MigrateEnd, smi.PageFaultEnd, smi.QueueRestore, smi.PostReset:
		d.end(r)
	case smi.Rescheduled:
		if evictions := d.open[keyOf(r)]; len(evictions) == 1 {
			r.Trigger = evictions[0].Trigger
		}
		d.process.Emit(d.newEvent(r))
	case smi.Dropped:
		d.lose(loss{cause: record.SMIDropped, count: r.Count, since: r.at, until: r.at})
	default:
		d.process.Emit(d.newEvent(r))
	}
}

// Cancel says that records of the probes were lost. The driver's do not pass through their ring.
func (d *Decoder) Cancel() {}

var eventNames = [...]string{
	smi.Unknown:         event.UnknownLine,
	smi.VMFault:         event.VMFault,
	smi.ThermalThrottle: event.ThermalThrottle,
	smi.PreReset:        event.Reset,
	smi.PostReset:       event.Reset,
	smi.MigrateStart:    event.Migrate,
	smi.MigrateEnd:      event.Migrate,
	smi.PageFaultStart:  event.PageFault,
	smi.PageFaultEnd:    event.PageFault,
	smi.QueueEviction:   event.QueueEviction,
	smi.QueueRestore:    event.QueueEviction,
	smi.Unmap:           event.Unmap,
	smi.ProcessStart:    event.ProcessStart,
	smi.ProcessEnd:      event.ProcessEnd,
	smi.Rescheduled:     event.RestoreRescheduled,
}

// newEvent returns an event with all that one line says.
func (d *Decoder) newEvent(r report) *job.Pending {
	e := d.process.NewFact(event.KindKFD, eventNames[r.Kind], r.at)
	e.Address, e.Bytes = r.Address, r.Bytes
	e.Driver = &event.DriverEvent{
		Trigger: r.Trigger, Access: r.Access, Outcome: r.Outcome, Boottime: r.Time,
		Error: event.Optional[int64]{Value: r.Error, OK: r.Error != 0},
	}
	if gpu := r.gpu(); gpu != (event.Agent{}) {
		e.GPU, e.Driver.GPU = d.identify(gpu)
	}
	switch r.Kind {
	case smi.MigrateStart, smi.MigrateEnd:
		e.From, e.Driver.From = d.identify(r.From)
		e.To, e.Driver.To = d.identify(r.To)
	case smi.ThermalThrottle:
		e.Count, e.Driver.Throttle = r.Count, event.Some(r.Mask)
	case smi.VMFault, smi.ProcessStart, smi.ProcessEnd:
		e.TID, e.Thread = r.TID, r.Text
	default:
		e.Message = r.Text
	}
	return e
}

func (r report) gpu() event.Agent {
	if r.GPU != (event.Agent{}) {
		return r.GPU
	}
	return r.stream
}

// identify returns a device's name in events, and the device with all that the process knows of it.
func (d *Decoder) identify(a event.Agent) (string, event.Agent) {
	if a.Handle != 0 {
		return fmt.Sprintf("GPU%d", a.Index), a
	}
	if a.ID == 0 {
		return event.Host, a
	}
	if gpu := d.process.Devices.ByID(uint64(a.ID)); gpu != nil {
		a.Index, a.Handle = uint32(gpu.Index.Value), gpu.Agent.Value
		return gpu.Name, a
	}
	if name := d.names[a.ID]; name != "" {
		return name, a
	}
	return fmt.Sprintf("kfd:%x", a.ID), a
}
