package summary

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/finding"
)

type process struct {
	// info is the latest that is known. It is nil for processes.rest.
	info *event.Process
	// calls counts GPU calls. A process that has some is a rank.
	calls, callsAtEnd uint64
	waited, traced    event.Optional[int64]
	gc, loader        hostTotals
	cost              event.Optional[event.Cost]
	// hasQueues is set once a packet has shown that it uses an AMD GPU. Its untimedGraphs then lack
	// nothing, since their kernels have events and spans of their own.
	hasQueues     bool
	untimedGraphs uint64
	// latestReplay is the Time of the latest replay whose nodes were seen, before or after it.
	latestReplay int64
	// causes is kept here since whether this is a rank, and which, may become known only later.
	causes map[*causeTotals]uint64
}

func (p *process) concerns(c *causeTotals, count uint64) {
	if p.info == nil {
		c.general += count
		return
	}
	if p.causes == nil {
		p.causes = map[*causeTotals]uint64{}
	}
	p.causes[c] += count
}

type processes struct {
	byID  map[event.ProcessID]*process
	hosts table[string, struct{}]
	// rest takes the events that have no process, or whose process found the table full.
	rest process
	// idle counts ended processes without GPU calls.
	idle int
	last *process
}

func (t *processes) of(info *event.Process) *process {
	if info == nil {
		return &t.rest
	}
	if t.last != nil && t.last.info == info {
		return t.last
	}
	p := t.byID[info.ID]
	if p == nil {
		if len(t.byID) >= maxProcesses {
			return &t.rest
		}
		p = &process{info: info}
		t.byID[info.ID] = p
		t.hosts.row(info.ID.Host)
	}
	if info.WorldRank.OK || !p.info.WorldRank.OK {
		p.info = info
	}
	t.last = p
	return p
}

// end takes a process event. It forgets a process without GPU calls, since a job may start any
// number of those.
func (t *processes) end(p *process, e *event.Event) {
	if p.info == nil {
		return
	}
	// A process may be in several captures. A snapshot beside them has it too, and no calls.
	if p.calls > p.callsAtEnd {
		p.callsAtEnd, p.traced = p.calls, event.Optional[int64]{Value: p.traced.Value + e.HostDuration.Value, OK: e.HostDuration.OK}
		p.addCost(e.Cost)
	}
	if p.calls > 0 {
		return
	}
	for c, count := range p.causes {
		c.idle += count
		c.idleProcesses++
	}
	t.idle++
	delete(t.byID, p.info.ID)
	t.last = nil
}

func (p *process) addCost(more *event.Cost) {
	if more != nil {
		before := p.cost.Value
		p.cost = event.Some(*more)
		p.cost.Value.Hits += before.Hits
		p.cost.Value.Nanoseconds.Value += before.Nanoseconds.Value
	}
}

// sorted returns the processes by world rank, and then those that have none.
func (t *processes) sorted() []*process {
	return slices.SortedFunc(maps.Values(t.byID), func(p, q *process) int {
		a, b := p.info, q.info
		if a.WorldRank.OK != b.WorldRank.OK {
			if a.WorldRank.OK {
				return -1
			}
			return 1
		}
		return cmp.Or(
			cmp.Compare(a.WorldRank.Value, b.WorldRank.Value),
			cmp.Compare(a.ID.Host, b.ID.Host),
			cmp.Compare(a.ID.PID, b.ID.PID),
			cmp.Compare(a.ID.Start, b.ID.Start),
			cmp.Compare(a.ID.Execs, b.ID.Execs),
		)
	})
}

func (p *process) identity() finding.Identity { return finding.Identify(p.info) }
