package rolling

import (
	"cmp"
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// progress is when a process was last seen to work.
type progress struct {
	// workedAt is 0 until it has. stillSince is the last time at which it may have, and stillIn that segment.
	workedAt, stillSince int64
	stillIn              uint64
	// reported says that a Stall has named it, and it has not worked since.
	reported bool
	// blind says that its launches are shed, and that no collective since has shown it at work without them.
	blind, shed bool
	shedSerial  uint64
}

// take leaves out polls, waits and ranges, which a watchdog's thread may keep up in a job that is stuck.
func (p *progress) take(r record.Record, in uint64) {
	worked, unseen := false, false
	switch r.Kind() {
	case record.Collective:
		worked, p.blind = true, false
	case record.Launch, record.GraphLaunch, record.Copy, record.ProxyDone, record.Packet, record.AgentCopy,
		record.HIPLaunch, record.HIPGraphLaunch, record.AgentWork, record.AgentChannel:
		worked = true
	case record.QueueProgress:
		worked = anyQueueMoved(r.Tail())
	case record.Lost, record.Gap:
		unseen = true
	case record.Shed:
		unseen = p.blind
		p.takeShed(r)
	}
	if worked {
		p.workedAt, p.reported = max(p.workedAt, r.Time()), false
	}
	if worked || unseen && !p.reported {
		p.stillSince, p.stillIn = max(p.stillSince, r.Time()), in
	}
}

func (p *progress) takeShed(r record.Record) {
	if serial := r.OrZero(record.ShedSerial); serial > p.shedSerial {
		shed := record.Groups(r.OrZero(record.ShedGroups)).Has(record.Work)
		p.blind, p.shed, p.shedSerial = shed && (p.blind || !p.shed), shed, serial
	}
}

func (p *progress) isUnseen() bool { return p.blind && !p.reported }

// anyQueueMoved is false for the first reading of a queue.
func anyQueueMoved(tail []byte) bool {
	for ; len(tail) >= record.ProgressSize; tail = tail[record.ProgressSize:] {
		if queue := record.ProgressAt(tail); queue.After != queue.Before {
			return true
		}
	}
	return false
}

// A Process is one that is being recorded.
type Process struct {
	ID      event.ProcessID
	Command string
	// Idle is the time since its last progress, if it has made any and more would be seen.
	Idle    event.Optional[time.Duration]
	Stalled bool
}

func (b *Buffer) describe(p *process) Process {
	described := Process{ID: event.ProcessID{Host: p.info.Host, PID: p.info.PID, Start: p.info.Start, Execs: p.info.Execs}, Command: p.info.Command}
	if p.workedAt != 0 && !p.isUnseen() {
		described.Idle = event.Some(b.idle(p))
		described.Stalled = b.options.Stall > 0 && b.idle(p) >= b.options.Stall
	}
	return described
}

// idle goes by the watermark, so a recorder that is behind or was stopped makes no process look idle.
func (b *Buffer) idle(p *process) time.Duration {
	return time.Duration(max(b.ledger.now-p.stillSince, 0))
}

func (b *Buffer) mayStall(p *process) bool {
	return b.options.Stall > 0 && p.workedAt != 0 && !p.reported && p.endedIn == 0
}

// A Stall is some processes that have stopped working.
type Stall struct {
	// Processes has the first to stop first.
	Processes []Process
	// Window holds the time before they stopped.
	Window *Window
}

// TakeStall returns each stall once, and otherwise nil.
func (b *Buffer) TakeStall() *Stall {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	var still []*process
	for _, p := range b.ledger.processes {
		// The ranks of a job stop one after another.
		if b.mayStall(p) && !p.isUnseen() && b.idle(p) >= b.options.Stall/2 {
			still = append(still, p)
		}
	}
	slices.SortFunc(still, func(p, q *process) int { return cmp.Compare(p.stillSince, q.stillSince) })
	if len(still) == 0 || b.idle(still[0]) < b.options.Stall {
		return nil
	}
	stall := &Stall{Window: b.window(still[0].stillIn, still[0].workedAt)}
	for _, p := range still {
		if p.stillIn <= stall.Window.last().number {
			p.reported, stall.Processes = true, append(stall.Processes, b.describe(p))
		}
	}
	return stall
}
