package decode

import (
	"encoding/json"

	"github.com/gtrace/gtrace/decode/internal/agent"
	"github.com/gtrace/gtrace/decode/internal/blas"
	"github.com/gtrace/gtrace/decode/internal/cuda"
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/decode/internal/kfd"
	"github.com/gtrace/gtrace/decode/internal/nccl"
	"github.com/gtrace/gtrace/decode/internal/nvtx"
	"github.com/gtrace/gtrace/decode/internal/profiler"
	"github.com/gtrace/gtrace/decode/internal/python"
	"github.com/gtrace/gtrace/decode/internal/rocm"
	"github.com/gtrace/gtrace/decode/internal/state"
	"github.com/gtrace/gtrace/decode/internal/tracepoint"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// A library says what one block of record kinds means, for one process.
type library interface {
	Decode(job.Hit)
	// Cancel says that records were lost: nothing from before may be paired with what follows.
	Cancel()
	// End says that no more records will come.
	End()
}

// A sweeper is a library that holds events for a limited time.
type sweeper interface {
	// Sweep is called between segments, and lets go of what has waited too long.
	Sweep()
}

// A process hands its records to the libraries, and accounts for those that are missing.
type process struct {
	*job.Process
	// libraries is indexed by record.Library. The core has no entry.
	libraries []library
	lost      uint64
	shedding  shedding
}

func newProcess(p *job.Process) *process {
	collectives, products := nccl.New(p), blas.New(p)
	launched := func(l cuda.Launch) {
		collectives.Launched(l)
		products.Launched(l)
	}
	amd := rocm.New(p, launched)
	return &process{Process: p, libraries: []library{
		record.OfCUDA:       cuda.New(p, launched),
		record.OfNCCL:       collectives,
		record.OfNVTX:       nvtx.New(p),
		record.OfHSA:        amd,
		record.OfHIP:        amd.HIP,
		record.OfProfiler:   profiler.New(p),
		record.OfKFD:        kfd.New(p),
		record.OfTracepoint: tracepoint.New(p),
		record.OfPython:     python.New(p),
		record.OfMath:       products,
		record.OfAgent:      agent.New(p, collectives),
		record.OfState:      state.New(p),
	}}
}

func (p *process) hit(h job.Hit) {
	if of := h.Kind().Library(); h.Kind() == record.Return {
		p.Enter(h)
	} else if l := p.library(of); l != nil {
		if of == record.OfPython || of == record.OfAgent && h.Kind() != record.AgentMemset {
			// These can come in the middle of any call, and say nothing of its end.
			p.LastHit = h.Time()
		} else {
			p.Enter(h)
		}
		l.Decode(h)
	}
}

var noFunction job.Call

// watched takes a record that no probe sent. A probe's number for its function is never 0.
func (p *process) watched(r record.Record) {
	if l := p.library(r.Kind().Library()); l != nil {
		l.Decode(job.Hit{Record: r, Function: &noFunction, On: p.Thread(0)})
	}
}

func (p *process) library(of record.Library) library {
	if int(of) >= len(p.libraries) {
		return nil
	}
	return p.libraries[of]
}

func (p *process) sweep() {
	p.reportShed(shedPiece)
	for _, l := range p.libraries {
		if s, ok := l.(sweeper); ok {
			s.Sweep()
		}
	}
	p.Sweep()
}

// lose takes the process's count of lost records. They fall between its last record and now.
func (p *process) lose(total uint64) {
	if total <= p.lost {
		return
	}
	e := p.NewFact(event.KindLost, "ring full", p.LastHit)
	e.Count, e.HostDuration = event.Some(total-p.lost), event.Some(max(p.Now()-p.LastHit, 0))
	e.Message, e.Cure = "the ring buffer was full", "raise --buffer, or write the capture to a faster disk"
	p.lost = total
	p.cancel()
	p.Emit(e)
}

func (p *process) gap(r record.Record) {
	why := record.NoteInfo{Code: "gap"}
	_ = json.Unmarshal(r.Tail(), &why) // a gap with no reason is still a gap
	since := min(int64(r.OrZero(record.GapSince)), r.Time())
	e := p.NewFact(event.KindLost, why.Code, since)
	e.HostDuration = event.Some(r.Time() - since)
	e.Message, e.Cure = why.Message, why.Cure
	p.Emit(e)
}

func (p *process) cancel() {
	p.EndOpenCalls(job.Cancelled)
	p.ForgetMemory()
	for _, l := range p.libraries {
		if l != nil {
			l.Cancel()
		}
	}
}

func (p *process) detach(r record.Record) {
	p.lose(r.OrZero(record.DetachLostTotal))
	hits, counted := r.Get(record.DetachHits)
	if !counted {
		p.end(nil)
		return
	}
	nanoseconds, estimated := r.Get(record.DetachCost)
	p.end(&event.Cost{Hits: hits, Nanoseconds: event.Optional[int64]{Value: int64(nanoseconds), OK: estimated}})
}

func (p *process) end(cost *event.Cost) {
	p.reportShed(0)
	// Inner calls are emitted before the groups and ranges around them.
	p.EndOpenCalls(job.Unfinished)
	p.endLibraries()
	p.End(cost)
}

func (p *process) endLibraries() {
	for _, l := range p.libraries {
		if l != nil {
			l.End()
		}
	}
}
