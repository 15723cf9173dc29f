// Package analyze compares the ranks of a job, and says which one holds the others up and why.
//
// Each rank's events become spans, which a sweep puts in order of time. The sweep notes what the rank
// did between one collective and the next, and the ranks' arrivals then meet to be compared.
// docs/reference/findings.md has the rules and their reasons.
package analyze

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gtrace/gtrace/internal/event"
)

const (
	maxRanks = 1 << 14
	maxComms = 1 << 14
	// Spans wait to be put in order, since work is reported only once it has ended. The ranks share
	// maxSpans, within the limits for each.
	maxSpans              = 1 << 21
	leastSpans, mostSpans = 1 << 9, 1 << 15
)

// An Analysis takes the events of one trace, on one clock, in bounded memory. It is not safe for
// concurrent use.
type Analysis struct {
	ranks map[event.ProcessID]*rank
	// latest saves a look-up for each event.
	latest *rank
	// working counts the ranks that have given a GPU work.
	working int
	comms   map[commKey]*comm

	meetings  meetings
	links     links
	bandwidth bandwidths
	steps     steps
	// unmatched collectives have no partner that can be told, and overdue ones came after the sweep.
	unmatched, overdue uint64
	// misaligned ones seem to end on one host before another has come.
	misaligned uint64
	compared   uint64
}

// New returns an Analysis that has seen nothing.
func New() *Analysis {
	a := &Analysis{ranks: map[event.ProcessID]*rank{}, comms: map[commKey]*comm{}, links: links{}, bandwidth: bandwidths{}}
	a.meetings = meetings{open: map[uint64]*meeting{}, held: a.compare}
	return a
}

// Add looks at e, and does not keep it.
func (a *Analysis) Add(e *event.Event) {
	if e.Process == nil || e.Captured {
		return
	}
	r := a.rankOf(e.Process)
	switch {
	case r == nil:
	case e.Kind == event.KindProcess && !r.works:
		// A job may start any number of other processes.
		delete(a.ranks, e.Process.ID)
		a.latest = nil
	default:
		a.take(r, e)
		if len(r.spans) >= min(max(maxSpans/max(a.working, 1), leastSpans), mostSpans) {
			a.makeRoom(r)
		}
	}
}

func (a *Analysis) rankOf(p *event.Process) *rank {
	if a.latest != nil && a.latest.process == p {
		return a.latest
	}
	r := a.ranks[p.ID]
	if r == nil {
		if len(a.ranks) == maxRanks {
			return nil
		}
		r = &rank{process: p}
		a.ranks[p.ID] = r
	}
	if p.WorldRank.OK || !r.process.WorldRank.OK {
		r.process = p
	}
	a.latest = r
	return r
}

// makeRoom sweeps the older half of a rank's spans. All ranks go up to the same time, so that their
// arrivals meet.
func (a *Analysis) makeRoom(full *rank) {
	full.sortSpans()
	until := full.spans[len(full.spans)/2].start
	if !full.works {
		a.sweep(full, until)
		return
	}
	a.sweepAll(until)
	a.meetings.giveUp(until)
}

func (a *Analysis) sweepAll(until int64) {
	for _, r := range a.sortedRanks() {
		a.sweep(r, until)
	}
}

// sortedRanks keeps every result from depending on the order of a map.
func (a *Analysis) sortedRanks() []*rank {
	return slices.SortedFunc(maps.Values(a.ranks), func(r, s *rank) int {
		p, q := r.process, s.process
		return cmp.Or(cmp.Compare(p.WorldRank.Value, q.WorldRank.Value), cmp.Compare(p.ID.Host, q.ID.Host),
			cmp.Compare(p.ID.PID, q.ID.PID), cmp.Compare(p.ID.Start, q.ID.Start), cmp.Compare(p.ID.Execs, q.ID.Execs))
	})
}

func (a *Analysis) compare(m *meeting) {
	if len(m.onHost) < 2 {
		return
	}
	arrivals, onDevice := m.onHost, len(m.onDevice) == len(m.onHost)
	if onDevice {
		arrivals = m.onDevice
	}
	if !m.comm.compare(arrivals, m.kind, onDevice) {
		a.misaligned++
	} else {
		a.compared++
	}
	// A rank that was not captured may be the one that all of these waited for.
	if onDevice && m.kind.bytes > 0 && event.Some(len(m.onDevice)) == m.comm.size {
		last := slices.MinFunc(m.onDevice, func(x, y arrival) int { return cmp.Compare(x.end-x.at, y.end-y.at) })
		a.links.add(m.comm, m.kind, last)
		a.bandwidth.addTransfer(m.comm, m.kind, last.end-last.at)
	}
}
