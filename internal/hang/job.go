package hang

import (
	"maps"
	"slices"

	"github.com/gtrace/gtrace/internal/finding"
)

// maxJobSize bounds the size that a launcher or a communicator is believed to have.
const maxJobSize = 1 << 20

// A job is the processes that communicators tie together.
type job struct {
	processes processes
	comms     []*comm
	size      int
	// missing holds the world ranks that no snapshot has, and that are not known to be dead.
	missing []int
	// partial says that some rank is missing, even if it has no name.
	partial bool
	dead    []*deadRank
	// remarks say why there is no finding, where something looks wrong.
	remarks []string
}

// jobs also returns the processes that it set aside, because others have their ranks.
func (v *Verdict) jobs() (jobs []*job, aside processes) {
	all, aside := withoutReplaced(slices.SortedFunc(maps.Values(v.processes), byRank))
	var members []*member
	for _, p := range all {
		members = append(members, p.members...)
	}
	for _, group := range groupBy(members, keyOf) {
		newComm(group)
	}
	var lone processes
	seen, taken := map[*process]bool{}, map[*comm]bool{}
	for _, first := range all {
		if len(first.members) == 0 {
			lone = append(lone, first)
		} else if !seen[first] {
			jobs = append(jobs, gather(first, seen, taken))
		}
	}
	jobs, duplicates := adopt(jobs, lone)
	room := maxJobSize
	for _, j := range jobs {
		slices.SortFunc(j.processes, byRank)
		j.findMissing(room)
		room -= len(j.missing)
		j.findDead()
	}
	return jobs, append(aside, duplicates...)
}

func gather(first *process, seen map[*process]bool, taken map[*comm]bool) *job {
	j := &job{processes: processes{first}}
	seen[first] = true
	for i := 0; i < len(j.processes); i++ {
		j.size = max(j.size, j.processes[i].worldSize)
		for _, own := range j.processes[i].members {
			if taken[own.comm] {
				continue
			}
			taken[own.comm], j.comms, j.size = true, append(j.comms, own.comm), max(j.size, own.comm.size)
			for _, m := range own.comm.members {
				if !seen[m.process] {
					seen[m.process], j.processes = true, append(j.processes, m.process)
				}
			}
		}
	}
	j.size = min(j.size, maxJobSize)
	return j
}

// findMissing names the missing ranks only if there is room for them all.
func (j *job) findMissing(room int) {
	present := map[int]bool{}
	for _, p := range j.processes {
		if p.WorldRank.OK {
			present[p.WorldRank.Value] = true
		}
		// A process that drives several GPUs has several places.
		for _, m := range p.members {
			if m.comm.size == j.size && len(p.members) > 1 && j.hasSeveralPlaces(p, m) {
				present[m.view.Rank.Value] = true
			}
		}
	}
	maps.DeleteFunc(present, func(rank int, _ bool) bool { return rank < 0 || rank >= j.size })
	absent := j.size - len(present)
	if 0 < absent && absent <= room {
		j.missing = make([]int, 0, absent)
	}
	for rank := 0; absent <= room && rank < j.size; rank++ {
		if !present[rank] {
			j.missing = append(j.missing, rank)
		}
	}
	// Without a launcher's word, the job may be larger than any of its communicators.
	j.partial = absent > 0 || j.processes[0].worldSize < j.size && slices.ContainsFunc(j.comms, func(c *comm) bool {
		return len(c.members) < c.size
	})
}

func (j *job) hasSeveralPlaces(p *process, m *member) bool {
	return slices.ContainsFunc(p.members, func(other *member) bool { return other != m && other.comm == m.comm })
}

func (j *job) missingRanks() string {
	if len(j.missing) == 0 {
		return "some ranks were"
	}
	return finding.Who{Ranks: j.missing}.String() + agree(len(j.missing), " was", " were")
}

// isWorld reports whether a communicator's places are world ranks.
func (j *job) isWorld(c *comm) bool {
	return c.size == j.size && !slices.ContainsFunc(c.members, func(m *member) bool { return m.process.WorldRank != m.view.Rank })
}

func (j *job) still() processes {
	return filter(j.processes, func(p *process) bool { return !p.moved })
}

func (p *process) has(is func(*member) bool) bool { return slices.ContainsFunc(p.members, is) }

func (p *process) behind() bool { return p.has(func(m *member) bool { return m.behind }) }
func (p *process) ahead() bool  { return p.has(func(m *member) bool { return m.ahead }) }
