package analyze

import (
	"slices"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/text"
)

// An operation is a collective at which all ranks of a communicator meet. Sends and receives are
// not: the stages of a pipeline wait for each other by design.
type operation uint8

var operations = []string{"AllReduce", "AllGather", "ReduceScatter", "AlltoAll", "Broadcast", "Reduce", "Gather", "Scatter"}

func operationOf(name string) (operation, bool) {
	i := slices.Index(operations, name)
	return operation(i), i >= 0
}

func (o operation) String() string { return operations[o] }

type commKey struct {
	hash event.Optional[uint64]
	size event.Optional[int]
}

// A comm is a communicator, across its ranks.
type comm struct {
	commKey
	name            string
	nodes           event.Optional[int]
	members         []*member
	sharesProcesses bool
	// waiting holds the meetings that have not been held, oldest first.
	waiting []*meeting
	// times is for the next comparison to reuse.
	times        []int64
	usualKernels map[string]int64
}

// memberOf returns nil for a collective that cannot be compared.
func (a *Analysis) memberOf(r *rank, e *event.Event) *member {
	if e.Comm == nil || e.Collective == nil || e.Collective.Match == 0 {
		if e.Comm == nil || e.Comm.Ranks.Value != 1 && e.Bytes != event.Some(uint64(0)) {
			a.unmatched++
		}
		return nil
	}
	key := commKey{e.Comm.Hash, e.Comm.Ranks}
	c := a.comms[key]
	if c == nil {
		if len(a.comms) == maxComms {
			return nil
		}
		c = &comm{commKey: key, name: e.Comm.Name, nodes: e.Comm.Nodes}
		a.comms[key] = c
	}
	m := r.members[c]
	if m == nil {
		if r.members == nil {
			r.members = map[*comm]*member{}
		}
		m = &member{rank: r, comm: c, place: e.Comm.Rank}
		r.members[c], c.members = m, append(c.members, m)
	}
	// Where one process holds several of a communicator's ranks, the first stands for it.
	if m.place != e.Comm.Rank {
		c.sharesProcesses = true
		return nil
	}
	return m
}

func (c *comm) lacksRanks() bool { return len(c.members) < c.size.Value && !c.sharesProcesses }

func (c *comm) id() string { return event.HashText(c.hash) }

// String returns "600ae77d data_parallel".
func (c *comm) String() string {
	if !c.hash.OK {
		return "the job's communicator"
	}
	return text.Join(" ", c.id()[:8], text.Valid(c.name))
}

func (c *comm) who() (all finding.Who) {
	for _, m := range c.members {
		all.Add(m.rank.identity())
	}
	return all
}

func (r *rank) identity() finding.Identity { return finding.Identify(r.process) }
