package analyze

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/gputime"
	"github.com/gtrace/gtrace/internal/text"
)

const (
	maxLatecomers        = 256
	maxLatecomersPerComm = 3
	maxMissingRanks      = 1 << 20
)

// A Result has strings that are text.Valid. Its JSON fields may be added to, never renamed.
type Result struct {
	// Findings has the worst first.
	Findings []finding.Finding `json:"-"`

	// Compared counts the collectives to which at least two ranks were seen to come.
	Compared     uint64        `json:"compared_collectives,omitzero"`
	Latecomers   []Latecomer   `json:"latecomers,omitempty"`
	Step         *Step         `json:"step,omitempty"`
	GPUTime      *GPUTime      `json:"gpu_time,omitempty"`
	GPUTimes     []RankGPUTime `json:"gpu_time_by_rank,omitempty"`
	IdleLines    []IdleLine    `json:"idle_lines,omitempty"`
	Bandwidths   []Bandwidth   `json:"bandwidth_by_size,omitempty"`
	MissingRanks []int         `json:"missing_ranks,omitempty"`
	CannotTell   []Unknown     `json:"cannot_tell,omitempty"`
}

// A Latecomer is a rank that came last to some of a communicator's collectives.
type Latecomer struct {
	finding.Identity
	Comm     string `json:"comm,omitempty"`
	CommName string `json:"comm_name,omitempty"`
	Compared uint64 `json:"collectives"`
	Last     uint64 `json:"last"`
	// LastBy sums how far behind the middle rank it then was.
	LastBy int64 `json:"last_by_ns"`
	// Own is the lateness of its own making, and HeldUp the part of that for which GPUs are known to have waited.
	Own    int64  `json:"own_ns"`
	HeldUp int64  `json:"held_up_ns"`
	Timing string `json:"timing"`
}

// These values of About say that some rank is suspected.
const (
	SingleDelay = "single_delay"
	LateCalls   = "late_calls"
)

// An Unknown is a question that the trace cannot answer.
type Unknown struct {
	// About is a stable code.
	About   string `json:"about"`
	Message string `json:"message"`
	Cure    string `json:"cure,omitempty"`
}

// Finish ends the analysis, which must be given no more events.
func (a *Analysis) Finish() *Result {
	for _, r := range a.ranks {
		if r.kernel.OK {
			r.takeKernel(false)
		}
	}
	a.sweepAll(math.MaxInt64)
	a.meetings.giveUp(math.MaxInt64)
	ranks := slices.DeleteFunc(a.sortedRanks(), func(r *rank) bool { return !r.works })
	comms := slices.SortedFunc(maps.Values(a.comms), func(c, d *comm) int {
		return cmp.Or(cmp.Compare(c.hash.Value, d.hash.Value), cmp.Compare(c.size.Value, d.size.Value))
	})
	stragglers := suspects(comms)
	result := &Result{
		Findings: slices.Concat(stragglerFindings(stragglers), a.links.findings(), idleFindings(ranks, stragglers)),
		Compared: a.compared, Latecomers: latecomers(comms), Step: a.steps.step(), Bandwidths: a.bandwidth.rows(), MissingRanks: missingRanks(ranks, comms),
	}
	result.addGPUTime(ranks)
	result.addSingleDelay(comms, stragglers)
	result.addUnproved(comms, stragglers)
	a.addUnknowns(result, ranks, comms)
	return result
}

func latecomers(comms []*comm) (rows []Latecomer) {
	worseFirst := func(a, b Latecomer) int {
		return cmp.Or(cmp.Compare(b.HeldUp, a.HeldUp), cmp.Compare(b.Own, a.Own), cmp.Compare(b.LastBy, a.LastBy))
	}
	for _, c := range comms {
		var own []Latecomer
		for _, m := range c.members {
			if m.last > 0 {
				own = append(own, Latecomer{m.rank.identity(), c.id(), text.Valid(c.name), m.compared, m.last, m.lastBy, m.caused, m.blamed, m.timing()})
			}
		}
		slices.SortStableFunc(own, worseFirst)
		rows = append(rows, own[:min(len(own), maxLatecomersPerComm)]...)
	}
	slices.SortStableFunc(rows, worseFirst)
	return rows[:min(len(rows), maxLatecomers)]
}

// missingRanks knows of a rank from the size of a communicator, or from a higher one that is there.
func missingRanks(ranks []*rank, comms []*comm) (missing []int) {
	size, seen := 0, map[int]bool{}
	for _, c := range comms {
		size = max(size, c.size.Value)
	}
	for _, r := range ranks {
		if world := r.process.WorldRank; world.OK && len(r.members) > 0 {
			size, seen[world.Value] = max(size, world.Value+1), true
		}
	}
	for rank := 0; rank < min(size, maxMissingRanks) && len(seen) > 0; rank++ {
		if !seen[rank] {
			missing = append(missing, rank)
		}
	}
	return missing
}

// addSingleDelay tells of the worst delay that would be a finding if it were known to recur.
func (result *Result) addSingleDelay(comms []*comm, stragglers []*suspect) {
	var worst *member
	longest := 2 * leastCost
	for _, c := range comms {
		for _, m := range c.members {
			if delay := m.longestDelay(); delay > longest && share(delay, m.rank.watched()) >= largeShare {
				worst, longest = m, delay
			}
		}
	}
	if worst != nil && len(stragglers) == 0 {
		s := &suspect{member: worst}
		s.explain()
		result.cannotTell(SingleDelay, fmt.Sprintf("whether it recurs, but %s once held up %s for %s (%s)",
			worst.rank.identity(), worst.comm, text.Duration(longest), s.why), "trace for longer")
	}
}

// addUnproved tells of the worst rank whose calls are late, where its queue may have hidden that.
func (result *Result) addUnproved(comms []*comm, stragglers []*suspect) {
	var worst *member
	for _, c := range comms {
		usual := c.usual(func(m *member) int64 { return m.caused })
		for _, m := range c.members {
			if m.standsOut(m.caused, usual) && (worst == nil || m.caused > worst.caused) {
				worst = m
			}
		}
	}
	if worst == nil || len(stragglers) > 0 {
		return
	}
	onDevice, verb := worst.timing() == event.Device.String(), " called "
	if onDevice {
		verb = " came "
	}
	s, message := &suspect{member: worst}, worst.rank.identity().String()+verb+text.Duration(worst.caused)+" late in all on "+worst.comm.String()
	if s.explain(); s.cause != causeUnknown {
		message += " (" + s.why + ")"
	}
	if onDevice {
		result.cannotTell(LateCalls, "whether it matters that "+message+", since other work on the GPUs hid all but "+text.Duration(worst.blamed), "")
		return
	}
	doubt := ", since earlier work may still have been running"
	if s.mayWaitForAbsent() {
		doubt = ", or whether it was itself waiting for a rank that was not captured"
	}
	result.cannotTell(LateCalls, "whether the GPUs waited when "+message+doubt, gputime.Cure)
}

func (result *Result) cannotTell(about, message, cure string) {
	result.CannotTell = append(result.CannotTell, Unknown{about, "cannot tell " + message, cure})
}

// addAbsent tells of captures that are not those of one whole job.
func (result *Result) addAbsent(ranks []*rank, comms []*comm) {
	const cure = "capture every machine, and give report all the captures"
	if len(result.MissingRanks) > 0 {
		result.cannotTell("missing_ranks", "anything of "+finding.Who{Ranks: result.MissingRanks}.String()+", for which there are no collectives here", cure)
	} else if i := slices.IndexFunc(comms, (*comm).lacksRanks); i >= 0 {
		result.cannotTell("missing_ranks", fmt.Sprintf("anything of the ranks that were not captured: %s has %d of its %d here",
			comms[i], len(comms[i].members), comms[i].size.Value), cure)
	}
	var twice finding.Who
	for i := 1; i < len(ranks); i++ {
		if world := ranks[i].process.WorldRank; world.OK && world == ranks[i-1].process.WorldRank {
			twice.Add(ranks[i].identity())
		}
	}
	if twice.Len() > 0 {
		result.cannotTell("several_jobs", "which job a rank's number belongs to: several processes are "+twice.String(), "give report the captures of one run of one job")
	}
}

func (a *Analysis) addUnknowns(result *Result, ranks []*rank, comms []*comm) {
	result.addAbsent(ranks, comms)
	var untimed, crowded finding.Who
	for _, r := range ranks {
		if !r.kernels.timed() {
			untimed.Add(r.identity())
		} else if r.severalGPUs {
			crowded.Add(r.identity())
		}
	}
	if untimed.Len() > 0 {
		whose := ""
		if untimed.Len() < len(ranks) {
			whose = " of " + untimed.String()
		}
		result.cannotTell("kernels", "a slow kernel, idle time or overlap without the GPU times"+cmp.Or(whose, " of kernels"), gputime.Cure)
	}
	if crowded.Len() > 0 {
		result.cannotTell("several_gpus", "idle time or overlap for "+crowded.String()+", with several GPUs in one process", "")
	}
	switch several := slices.ContainsFunc(comms, func(c *comm) bool { return c.size.Value > 1 }); {
	case several && len(a.bandwidth) == 0:
		result.cannotTell("links", "a slow link or any bandwidth without the GPU times of collectives", gputime.Cure)
	case several && len(a.links) == 0 && slices.ContainsFunc(comms, (*comm).lacksRanks):
		result.cannotTell("links", "a slow link from a late rank without all ranks of a communicator", "capture every machine")
	}
	if a.unmatched > 0 {
		result.cannotTell("unmatched", "who came last to "+text.Plural(a.unmatched, "call")+" that cannot be matched across ranks, as in a graph's replay", "")
	}
	if a.misaligned > 0 {
		result.cannotTell("clocks", "who came last to "+text.Plural(a.misaligned, "collective")+" for which the hosts' clocks disagree",
			"give report the captures as files, without --wall-time")
	}
	if a.overdue > 0 {
		result.cannotTell("overdue", "who came last to "+text.Plural(a.overdue, "call")+" whose end was seen too long after it", "report on fewer ranks at a time, with --ranks")
	}
}
