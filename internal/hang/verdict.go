// Package hang says why a job is stuck, from snapshots of its processes. It makes no system calls.
package hang

import (
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/event"
)

const (
	maxProcesses = 1 << 17
	// maxParts bounds each list of one process.
	maxParts = 1024
	// maxStacks bounds the distinct stacks that are shared among processes.
	maxStacks = 1 << 16
	maxNotes  = 256
)

// DefaultWatch is how long a snapshot waits for a rank to move, which is longer than the steps of most jobs.
const DefaultWatch = 5 * time.Second

// A Verdict gathers snapshots. Of several of one process, it goes by the latest.
type Verdict struct {
	processes map[event.ProcessID]*process
	stacks    map[string]*stack
	// leftOut counts the processes that there was no room for.
	leftOut int
}

// New returns a Verdict that has seen nothing.
func New() *Verdict {
	return &Verdict{processes: map[event.ProcessID]*process{}, stacks: map[string]*stack{}}
}

// Seen reports whether any snapshot has been added.
func (v *Verdict) Seen() bool { return len(v.processes) > 0 }

// Add takes an event of any kind, and does not keep it.
func (v *Verdict) Add(e *event.Event) {
	if e.Process == nil || e.Kind != event.KindState && e.Kind != event.KindNote {
		return
	}
	p := v.processes[e.Process.ID]
	switch {
	case e.Kind == event.KindNote:
		// Those of a trace of the same process are the summary's.
		if n := (note{e.Name, e.Message, e.Cure}); p != nil && isOfSnapshot(n) && len(p.notes) < maxNotes && !slices.Contains(p.notes, n) {
			p.notes = append(p.notes, n)
		}
	case e.State == nil:
	case e.Name == event.StateOfProcess:
		v.begin(p, e)
	case p != nil && p.since == e.Time && !p.repeated:
		v.addPart(p, e)
	}
}

func (v *Verdict) begin(known *process, e *event.Event) {
	switch {
	case known == nil && len(v.processes) >= maxProcesses:
		v.leftOut++
	case known == nil || known.since < e.Time:
		v.processes[e.Process.ID] = &process{
			Process: e.Process, since: e.Time, watched: e.HostDuration.Value, worldSize: e.State.WorldSize.Value,
		}
	case known.since == e.Time:
		known.repeated = true
	}
}

func (v *Verdict) addPart(p *process, e *event.Event) {
	switch s := e.State; {
	case s.Comm != nil && e.Comm != nil && len(p.members) < maxParts:
		p.members = append(p.members, &member{process: p, view: e.Comm, CommState: s.Comm, failure: e.Status})
		p.moved = p.moved || s.Moved
	case s.Thread != nil && !s.Thread.Helper:
		p.addThread(thread{ThreadState: s.Thread, id: e.TID, name: e.Thread, moved: s.Moved, stack: v.share(e.Stack)})
	case s.Queue != nil && len(p.queues) < maxParts:
		p.queues = append(p.queues, queue{s.Queue, e.GPU, s.Moved})
		p.moved = p.moved || s.Moved
	case s.Dead != nil && len(p.dead) < maxParts:
		p.dead = append(p.dead, death{s.Dead, e.Comm})
	}
}
