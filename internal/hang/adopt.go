package hang

import (
	"cmp"
	"slices"
)

// withoutReplaced takes out the processes whose place in a communicator a later process of the same rank has.
func withoutReplaced(all processes) (kept, aside processes) {
	type seat struct {
		comm        commKey
		place, rank int
	}
	seatOf := func(m *member) seat { return seat{keyOf(m), m.view.Rank.Value, m.process.WorldRank.Value} }
	latest := map[seat]*process{}
	for _, p := range all {
		for _, m := range p.members {
			if s := seatOf(m); latest[s] == nil || latest[s].since < p.since {
				latest[s] = p
			}
		}
	}
	for _, p := range all {
		if p.WorldRank.OK && p.has(func(m *member) bool { return p.precedes(latest[seatOf(m)]) }) {
			aside = append(aside, p)
		} else {
			kept = append(kept, p)
		}
	}
	return kept, aside
}

func (p *process) precedes(other *process) bool { return p != other && !p.watchedAfter(other) }

// adopt ties together what only a launcher does: groups of one size that have no rank in common, such as a
// rank that has made no communicator yet and those that wait for it.
func adopt(jobs []*job, lone processes) (joined []*job, aside processes) {
	for _, p := range lone {
		jobs = append(jobs, &job{processes: processes{p}, size: min(p.worldSize, maxJobSize)})
	}
	for _, alike := range groupBy(jobs, func(j *job) int { return j.size }) {
		kept, duplicates := join(alike)
		joined, aside = append(joined, kept...), append(aside, duplicates...)
	}
	return joined, aside
}

// join gives each rank to its latest process. A group that has all its ranks is a job of its own, and so is
// one with communicators that was watched at the same time as its rival.
func join(alike []*job) (jobs []*job, aside processes) {
	var pieces []*job
	latest, began := map[int]*process{}, map[*job]int64{}
	for _, j := range alike {
		if slices.ContainsFunc(j.processes, func(p *process) bool { return p.worldSize != j.size || !p.WorldRank.OK }) {
			jobs = append(jobs, j)
			continue
		}
		for _, p := range j.processes {
			if other := latest[p.WorldRank.Value]; other == nil || other.since < p.since {
				latest[p.WorldRank.Value] = p
			}
			began[j] = max(began[j], p.since)
		}
		if len(j.processes) >= j.size {
			jobs = append(jobs, j)
		} else {
			pieces = append(pieces, j)
		}
	}
	slices.SortStableFunc(pieces, func(a, b *job) int { return cmp.Compare(began[b], began[a]) })
	whole, taken := &job{size: alike[0].size}, map[int]bool{}
	for _, j := range pieces {
		stale := slices.ContainsFunc(j.processes, func(p *process) bool { return p.precedes(latest[p.WorldRank.Value]) })
		clashes := slices.ContainsFunc(j.processes, func(p *process) bool { return taken[p.WorldRank.Value] })
		switch {
		case stale || clashes && len(j.comms) == 0:
			aside = append(aside, j.processes...)
		case clashes:
			jobs = append(jobs, j)
		default:
			whole.processes, whole.comms = append(whole.processes, j.processes...), append(whole.comms, j.comms...)
			for _, p := range j.processes {
				taken[p.WorldRank.Value] = true
			}
		}
	}
	if len(whole.processes) > 0 {
		jobs = append(jobs, whole)
	}
	return jobs, aside
}
