package job

import (
	"maps"
	"slices"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

const maxIdleThreads = 4096

// A Thread is one thread of a process.
type Thread struct {
	ID   uint32
	Name string
	// hits counts its records. A later one shows that an earlier call has returned.
	hits uint64
	// open lists the calls that have not returned, outermost first.
	open []openCall
	// current is the event of its latest call.
	current Ref
	callers
}

// An Outcome is how an open call was seen to end.
type Outcome int

// The outcomes.
const (
	// Succeeded and Failed come with the call's Return record.
	Succeeded Outcome = iota
	Failed
	// MovedOn says that the thread has made its next call, so this one has returned by then.
	MovedOn
	// Cancelled says that records were lost, and the return may have been among them.
	Cancelled
	// Unfinished says that the process or the trace ended first.
	Unfinished
)

// An Ending is told how an open call ended, and must emit or queue its event. The hit is the
// Return record for Succeeded and Failed, and empty otherwise.
type Ending func(e *Pending, outcome Outcome, h Hit)

type openCall struct {
	call    uint16
	library record.Library
	group   record.Group
	// mayNest says that the function can call other probed ones.
	mayNest bool
	event   *Pending
	ending  Ending
}

// Thread returns the thread with this id.
func (p *Process) Thread(id uint32) *Thread {
	t := p.threads[id]
	if t == nil {
		t = &Thread{ID: id}
		p.threads[id] = t
	}
	return t
}

// TakeCurrent returns the event of the thread's latest call once, or nil if that has none or it is gone.
func (t *Thread) TakeCurrent() *Pending {
	e := t.current.Get()
	t.current = Ref{}
	return e
}

// Now returns the time of the record that is being decoded.
func (p *Process) Now() int64 { return p.job.Now }

// Await keeps an event until the call that the hit began has ended.
func (p *Process) Await(h Hit, e *Pending, ending Ending) {
	nests := h.Kind().Library() == record.OfNCCL || h.Function.Flags&record.CallNests != 0
	h.On.open = append(h.On.open, openCall{h.Call(), h.Kind().Library(), h.Function.Group(), nests, e, ending})
}

// EmitWhenEnded is the Ending of a call that has no further meaning.
func (p *Process) EmitWhenEnded(e *Pending, _ Outcome, _ Hit) { p.Emit(e) }

// Enter notes a hit on a thread, which ends the open calls that it cannot be part of.
func (p *Process) Enter(h Hit) {
	t := h.On
	t.hits++
	t.current = Ref{}
	p.LastHit = h.Time()
	for len(t.open) > 0 {
		top := t.open[len(t.open)-1]
		switch {
		case top.call == h.Call() && h.Kind() == record.Return:
			p.returned(h)
			return
		case top.mayNest && !t.isOpen(h.Call()) && (!p.info.NoReturns || top.mayCall(h.Kind().Library())):
			return
		}
		p.endCall(t, MovedOn, Hit{})
	}
}

// mayCall tells a nested call from the next one, where no return is seen.
func (c openCall) mayCall(l record.Library) bool {
	return l != c.library && c.library != record.OfHSA && (c.library != record.OfHIP || l == record.OfHSA)
}

func (t *Thread) isOpen(call uint16) bool {
	return slices.ContainsFunc(t.open, func(c openCall) bool { return c.call == call })
}

func (p *Process) returned(h Hit) {
	e := h.On.open[len(h.On.open)-1].event
	e.HostDuration = event.Some(h.Time() - e.Time)
	outcome := Succeeded
	if status := h.Int(record.ReturnStatus); status.Value != 0 {
		outcome, e.Status = Failed, event.Some(int64(status.Value))
	}
	p.endCall(h.On, outcome, h)
}

func (p *Process) endCall(t *Thread, outcome Outcome, h Hit) {
	c := t.open[len(t.open)-1]
	t.open = t.open[:len(t.open)-1]
	if outcome == Unfinished && p.info.NoReturns {
		outcome = Cancelled
	}
	if outcome == Unfinished {
		p.MarkUnfinished(c.event)
	}
	c.ending(c.event, outcome, h)
}

// MarkUnfinished says that what the event began still goes on.
func (p *Process) MarkUnfinished(e *Pending) {
	e.Unfinished, e.HostDuration = true, event.Some(p.job.watchedSince(e.Time))
}

// EndOpenCalls ends every open call, as Cancelled or Unfinished.
func (p *Process) EndOpenCalls(outcome Outcome) {
	for _, id := range slices.Sorted(maps.Keys(p.threads)) {
		for t := p.threads[id]; len(t.open) > 0; {
			p.endCall(t, outcome, Hit{})
		}
	}
}

// ForgetCurrentCalls says that any thread may have made calls unseen.
func (p *Process) ForgetCurrentCalls() {
	for _, t := range p.threads {
		t.current = Ref{}
	}
}
