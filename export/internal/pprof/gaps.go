package pprof

import "github.com/gtrace/gtrace/internal/event"

const maxProcesses = 1 << 14

// gaps counts the stretches in which calls may have gone unseen. It leaves out those of processes
// that ended without a GPU call, since a job forks data workers all the time.
type gaps struct {
	total uint64
	// live holds the gaps of each process, and whether it has made a call.
	live map[event.ProcessID]*processGaps
}

type processGaps struct {
	count  uint64
	called bool
}

// of returns nil for a process that is unknown or finds no room, whose gaps then all count.
func (g *gaps) of(p *event.Process) *processGaps {
	if p == nil {
		return nil
	}
	entry := g.live[p.ID]
	if entry == nil && len(g.live) < maxProcesses {
		entry = new(processGaps)
		g.live[p.ID] = entry
	}
	return entry
}

func (g *gaps) add(p *event.Process) {
	g.total++
	if entry := g.of(p); entry != nil {
		entry.count++
	}
}

func (g *gaps) called(p *event.Process) {
	if entry := g.of(p); entry != nil {
		entry.called = true
	}
}

func (g *gaps) end(id event.ProcessID) {
	if entry := g.live[id]; entry != nil && !entry.called {
		g.total -= entry.count
	}
	delete(g.live, id)
}
