package decode

import (
	"encoding/json"

	"github.com/gtrace/gtrace/decode/internal/cuda"
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/decode/internal/nccl"
	"github.com/gtrace/gtrace/decode/internal/nvtx"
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

// A process hands its records to the libraries, and accounts for those that are missing.
type process struct {
	*job.Process
	// libraries is indexed by record.Library. The core has no entry.
	libraries []library
	lost      uint64
}

func newProcess(p *job.Process) *process {
	collectives := nccl.New(p)
	return &process{Process: p, libraries: []library{
		record.OfCUDA: cuda.New(p, collectives.Launched),
		record.OfNCCL: collectives,
		record.OfNVTX: nvtx.New(p),
	}}
}

func (p *process) hit(h job.Hit) {
	if of := h.Kind().Library(); h.Kind() == record.Return {
		p.Enter(h)
	} else if of != record.OfCore && int(of) < len(p.libraries) {
		p.Enter(h)
		p.libraries[of].Decode(h)
	}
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
	for _, l := range p.libraries[record.OfCore+1:] {
		l.Cancel()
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
	// Inner calls are emitted before the groups and ranges around them.
	p.EndOpenCalls(job.Unfinished)
	for _, l := range p.libraries[record.OfCore+1:] {
		l.End()
	}
	p.End(cost)
}
