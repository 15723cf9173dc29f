// Package rocm says what the records of ROCr and HIP mean.
package rocm

import (
	"github.com/gtrace/gtrace/decode/internal/cuda"
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/record"
)

// A Decoder decodes one process's records of ROCr.
type Decoder struct {
	process *job.Process
	// HIP decodes those of HIP, and says which of its calls each thread is in.
	HIP *HIP

	// queues are by address, and listed holds them in the order in which they were met.
	queues map[uint64]*queue
	listed []*queue
	// held counts the slots of all queues.
	held     int
	firmware firmware
	// missing counts the packets that have had no record since missingSince. They are reported at the
	// process's next record, unless that says that the ring was full.
	missing      uint64
	missingSince int64

	// signals holds those whose work is under way, and done the last use of the others.
	signals, done job.Table[uint64, *completion]
	// copies are under way, oldest first.
	copies []*transfer
	// inMemoryCall holds the threads that are in a call of ROCr's that may make another.
	inMemoryCall map[uint32]bool
	// loaded is the last code object, which its symbols follow.
	loaded codeObject
}

// New returns a Decoder that shows each of HIP's launches to an observer.
func New(process *job.Process, observer func(cuda.Launch)) *Decoder {
	d := &Decoder{
		process: process, queues: map[uint64]*queue{}, inMemoryCall: map[uint32]bool{},
		signals: job.Table[uint64, *completion]{}, done: job.Table[uint64, *completion]{},
	}
	d.HIP = newHIP(process, observer, d.waited)
	return d
}

// Decode takes one record.
func (d *Decoder) Decode(h job.Hit) {
	if h.Source() == record.FromProbes && h.Kind() != record.SignalState {
		d.process.UsesGPU()
		d.reportMissing()
	}
	switch h.Kind() {
	case record.Packet:
		d.packet(h)
	case record.QueueProgress:
		d.progress(h)
	case record.SignalState:
		d.signal(h)
	case record.PoolAlloc, record.PoolFree, record.Access, record.AgentCopy:
		d.memoryCall(h)
	case record.CodeObject:
		d.codeChange(h)
	case record.KernelSymbol:
		d.kernelSymbol(h)
	}
}

// Sweep lets go of what has waited too long.
func (d *Decoder) Sweep() {
	d.sweepQueues()
	d.expireCopies(d.process.Now() - int64(longestWork))
}

// Cancel says that records were lost. A signal may have been used again unseen, and packets that are
// missing are among the records that have been counted.
func (d *Decoder) Cancel() {
	for _, c := range d.signals {
		c.abandoned = true
	}
	clear(d.signals)
	d.missing = 0
	d.expireCopies(d.process.Now())
	for _, q := range d.listed {
		q.excuseMissing()
	}
}

// Shed ends the queues where their doorbells do. Each is met anew once those are seen again.
func (d *Decoder) Shed(groups record.Groups) {
	if !groups.Has(record.Work) {
		return
	}
	d.reportMissing()
	d.Cancel()
	for _, q := range d.listed {
		d.closeQueue(q)
	}
	clear(d.queues)
	clear(d.done)
	d.listed = nil
	d.HIP.Cancel()
}

// End emits what is pending.
func (d *Decoder) End() {
	for _, q := range d.listed {
		d.markHoldUp(q)
		d.closeQueue(q)
	}
	d.reportMissing()
	d.expireCopies(d.process.Now())
}
