package hang

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/text"
)

// absentees finds the ranks that others wait for, and that themselves wait for no one.
//
// A rank that is behind on one communicator is a victim if it waits for its GPU, which may be in another.
// So it is if it is ahead on another, for a wait can hide in a loop that polls. Only if that leaves no one,
// and nothing else explains the hang, is a rank blamed that is ahead somewhere.
func (j *job) absentees(explained bool) []finding.Finding {
	suspects := filter(j.still(), func(p *process) bool { return p.behind() && (p.onHost() || !p.waits() && !j.partial && !explained) })
	roots := filter(suspects, func(p *process) bool { return !p.ahead() })
	if len(roots) == 0 && !explained {
		roots = filter(suspects, (*process).onHost)
	}
	return j.blameForLag(roots, NeverArrived, "find what holds it at that line; the other ranks only wait for it")
}

// lateOnGPU finds the ranks that are behind while they wait for their own GPUs.
func (j *job) lateOnGPU() []finding.Finding {
	roots := filter(j.processes, func(p *process) bool { return p.behind() && !p.ahead() })
	// A rank whose network thread is at work is in a collective that every rank has issued.
	if slices.ContainsFunc(roots, (*process).usesNetwork) {
		return nil
	}
	// So are those that make up a whole communicator, and agree on it.
	isRoot := setOf(roots)
	for _, c := range j.comms {
		if c.size > 1 && len(c.levels) == 1 && len(c.members) == c.size && sum(c.members[0].counts()) > 0 &&
			!slices.ContainsFunc(c.members, func(m *member) bool { return !isRoot[m.process] }) {
			return []finding.Finding{j.stuckIn(c)}
		}
	}
	// A launch blocks when the queue is full, and the queues of equally stuck GPUs fill at different counts.
	if slices.ContainsFunc(roots, (*process).launches) {
		return nil
	}
	return j.blameForLag(roots, WaitsForGPU,
		"look for a kernel that does not end, a send or a receive with no partner, and a fault of its GPU in dmesg")
}

func (j *job) stuckIn(c *comm) finding.Finding {
	all := processesOf(c.members)
	return j.complete(finding.Finding{
		Kind: Hang, Cause: NoneFinished, Comm: c.hash(), Cure: cureForNoneFinished,
		Message: fmt.Sprintf("all %d ranks of this communicator issued the same collectives, and none has finished (inferred); %s %s %s",
			c.size, all, agree(len(all), "is", "are"), all[0].doing()),
		Evidence: []string{c.evidence(), "They are behind on other communicators and ahead on none, so the other ranks wait for them"},
	}, nil)
}

// launches reports whether the process waits in a launch. One that NCCL makes goes by the name of NCCL's call.
func (p *process) launches() bool {
	return p.waits() && (strings.Contains(p.lead.Function, "Launch") ||
		p.lead.Inside == event.InsideDriver && strings.HasPrefix(p.lead.Function, "nccl"))
}

func (p *process) usesNetwork() bool {
	return p.has(func(m *member) bool { return m.ProxyOps.Value > 0 })
}

// blameForLag gives one finding to the ranks that are in the same place.
func (j *job) blameForLag(roots processes, cause, cure string) (found []finding.Finding) {
	groups := groupBy(roots, (*process).doing)
	if len(groups) > maxFindings {
		groups = append(groups[:maxFindings-1], slices.Concat(groups[maxFindings-1:]...))
	}
	for _, group := range groups {
		lags := filter(group[0].members, func(m *member) bool { return m.behind })
		slices.SortStableFunc(lags, func(a, b *member) int { return b.comm.size - a.comm.size })
		f := finding.Finding{Kind: Hang, Cause: cause, Comm: lags[0].comm.hash(), Message: lagOf(lags[0], group), Cure: cure}
		for _, m := range lags[:min(len(lags), maxEvidence)] {
			f.Evidence = append(f.Evidence, m.comm.evidence())
		}
		if !lags[0].comm.typed {
			f.Evidence = append(f.Evidence, "Inferred from NCCL's count of all collectives: this release keeps none by type")
		}
		found = append(found, j.complete(f, group, roots...))
	}
	return found
}

// lagOf says what a member lacks. Of several types, it names the one that the next level has most of.
func lagOf(m *member, group processes) string {
	c, own := m.comm, m.counts()
	next, which := c.levels[m.level+1][0].counts(), 0
	for i := range own {
		if next[i]-own[i] >= next[which]-own[which] {
			which = i
		}
	}
	issued := 0
	for _, level := range c.levels[m.level+1:] {
		issued += len(level)
	}
	name, inferred := event.Counted[which], ""
	if !c.typed {
		name, inferred = "collective", " (inferred)"
	}
	stopped := "issued none"
	if own[which] > 0 {
		stopped = fmt.Sprintf("stopped at %d", own[which]-1)
	}
	inGroup := setOf(group)
	here := processesOf(filter(c.levels[m.level], func(other *member) bool { return inGroup[other.process] }))
	message := fmt.Sprintf("%d of %d ranks issued %s %d%s on this communicator; %s %s, and %s %s",
		issued, c.size, name, own[which], inferred, here, stopped, agree(len(here), "is", "are"), m.process.doing())
	if absent := c.size - len(c.members); absent > 0 {
		message += fmt.Sprintf("; %d %s not captured", absent, agree(absent, "was", "were"))
	}
	if more := len(group) - len(here); more > 0 {
		message += fmt.Sprintf("; %s %s behind too", text.Plural(uint64(more), "other rank"), agree(more, "is", "are"))
	}
	return message
}

func setOf(all processes) map[*process]bool {
	set := make(map[*process]bool, len(all))
	for _, p := range all {
		set[p] = true
	}
	return set
}

// circle finds ranks that are each ahead on one communicator and behind on another.
func (j *job) circle() []finding.Finding {
	circle := filter(j.processes, (*process).behind)
	if len(circle) == 0 || slices.ContainsFunc(circle, func(p *process) bool { return !p.ahead() }) {
		return nil
	}
	f := finding.Finding{
		Kind: Mismatch, Cause: DifferentOrder,
		Message: fmt.Sprintf("%s wait for each other: each is ahead on one communicator and behind on another", processes(circle)),
		Cure:    "make every rank use its communicators in the same order",
	}
	uneven := filter(j.comms, func(c *comm) bool { return len(c.levels) > 1 })
	for _, c := range uneven[:min(len(uneven), maxEvidence)] {
		f.Evidence = append(f.Evidence, c.evidence())
	}
	f.Comm = uneven[0].hash()
	return []finding.Finding{j.complete(f, circle)}
}
