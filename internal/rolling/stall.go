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
	worked bool
	// stillSince is the last time at which it worked or may have, and stillIn that segment.
	stillSince int64
	stillIn    uint64
	// reported says that a Stall has named it, and it has not worked since.
	reported bool
}

// take leaves out polls, waits and ranges, which a watchdog's thread may keep up in a job that is stuck.
func (p *progress) take(r record.Record, in uint64) {
	switch r.Kind() {
	case record.Launch, record.GraphLaunch, record.Copy, record.Collective, record.ProxyDone,
		record.Packet, record.QueueProgress, record.AgentCopy, record.HIPLaunch, record.HIPGraphLaunch,
		record.AgentWork, record.AgentChannel:
		p.worked, p.reported = true, false
	case record.Lost, record.Gap:
		// Work may have gone unseen.
		if p.reported {
			return
		}
	default:
		return
	}
	p.stillSince, p.stillIn = max(p.stillSince, r.Time()), in
}

// A Process is one that is being recorded.
type Process struct {
	ID      event.ProcessID
	Command string
	// Idle is the time since its last progress, if it has made any.
	Idle    event.Optional[time.Duration]
	Stalled bool
}

func (b *Buffer) describe(p *process) Process {
	described := Process{ID: event.ProcessID{Host: p.info.Host, PID: p.info.PID, Start: p.info.Start, Execs: p.info.Execs}, Command: p.info.Command}
	if p.worked {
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
	return b.options.Stall > 0 && p.worked && !p.reported && p.endedIn == 0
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
		if b.mayStall(p) && b.idle(p) >= b.options.Stall/2 {
			still = append(still, p)
		}
	}
	slices.SortFunc(still, func(p, q *process) int { return cmp.Compare(p.stillSince, q.stillSince) })
	if len(still) == 0 || b.idle(still[0]) < b.options.Stall {
		return nil
	}
	stall := &Stall{Window: b.window(still[0].stillIn, still[0].stillSince)}
	for _, p := range still {
		if p.stillIn <= stall.Window.last().number {
			p.reported, stall.Processes = true, append(stall.Processes, b.describe(p))
		}
	}
	return stall
}
