package analyze

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/gputime"
	"github.com/gtrace/gtrace/internal/text"
)

const (
	// A straggler costs largeShare of the time, and leastCost, beyond peerFactor times what its peers do.
	largeShare = 0.05
	leastCost  = int64(50 * time.Millisecond)
	peerFactor = 3
	// One delay alone is a straggler only from longDelay on, since any machine has a hiccup now and then.
	longDelay     = int64(time.Second)
	maxStragglers = 8
)

// cost is how long the member held up its communicator. Where the job never waits for its
// collectives, nothing can be proved and nothing speaks for the rank.
func (m *member) cost() int64 {
	if m.neverWaits() {
		return m.caused
	}
	return m.blamed
}

func (m *member) neverWaits() bool { return 2*m.ended < m.compared }

func (m *member) timing() string {
	switch {
	case 2*m.onDevice > m.compared:
		return event.Device.String()
	case m.neverWaits():
		return finding.OnHost
	}
	return event.Bound.String()
}

// usual returns the middle value among the members other than one that is above it.
func (c *comm) usual(of func(*member) int64) int64 {
	var values []int64
	for _, m := range c.members {
		values = append(values, of(m))
	}
	slices.Sort(values)
	return median(values[:len(values)-1])
}

func (m *member) longestDelay() int64 {
	if len(m.worst) == 0 {
		return 0
	}
	return m.worst[0].Duration
}

func (m *member) standsOut(cost, usual int64) bool {
	if m.longestDelay() < longDelay {
		cost -= m.longestDelay()
	}
	cost -= peerFactor * usual
	return cost >= leastCost && share(cost, m.rank.watched()) >= largeShare
}

// A suspect is a member that stands out, and why.
type suspect struct {
	*member
	usual      int64
	cause, why string
	cure       string
	stack      []string
}

// suspects returns each rank's worst, and the worst of those first.
func suspects(comms []*comm) []*suspect {
	var all []*suspect
	for _, c := range comms {
		usual := c.usual((*member).cost)
		for _, m := range c.members {
			if m.standsOut(m.cost(), usual) {
				all = append(all, &suspect{member: m, usual: usual})
			}
		}
	}
	slices.SortStableFunc(all, func(s, t *suspect) int { return cmp.Compare(t.cost(), s.cost()) })
	var kept []*suspect
	seen := map[*rank]bool{}
	for _, s := range all {
		if !seen[s.rank] {
			seen[s.rank] = true
			if s.explain(); s.cause != causeUnknown || !s.isVictimOf(all) && !s.mayWaitForAbsent() {
				kept = append(kept, s)
			}
		}
	}
	return kept
}

// isVictimOf is for waits that no probe sees, such as a loop that polls an event.
func (s *suspect) isVictimOf(all []*suspect) bool {
	return slices.ContainsFunc(all, func(other *suspect) bool {
		shared := s.rank.members[other.comm]
		return other.comm != s.comm && shared != nil && 2*shared.cost() < other.cost() && 2*other.cost() >= s.cost()
	})
}

// A host that is blocked in a full launch queue seems to be at work.
func (s *suspect) mayWaitForAbsent() bool {
	for c := range s.rank.members {
		if c != s.comm && c.lacksRanks() && s.cause == causeUnknown && s.timing() != event.Device.String() {
			return true
		}
	}
	return false
}

func (s *suspect) explain() {
	r, l := s.rank, s.causes
	named := func(cause string, stack []string, cure string) {
		s.cause, s.stack, s.cure = cause, stack, cure
		s.why = gapKey{cause: cause, line: text.UserFrame(stack)}.String()
	}
	most := max(l.migrating, l.collecting, l.loading, l.host)
	switch {
	case 2*most < l.rest:
		s.explainRest()
	case most == l.migrating:
		named(causeMigration, nil, "keep that memory on the GPU; the report's stalls have the driver's reason")
	case most == l.collecting:
		named(causeGC, r.longest[collecting].stack, "call gc.freeze() after start-up, or gc.disable() and collect on all ranks at the same step")
	case most == l.loading:
		named(causeLoader, r.longest[loading].stack, "look at that rank's storage and samples, or raise num_workers or prefetch_factor")
	default:
		named(causeHost, s.member.stack, "")
		if key, totals := r.worstGap(causeHost); totals != nil {
			s.why, s.stack = key.String(), totals.stack
		}
	}
}

func (s *suspect) explainRest() {
	if k, excess := s.slowestKernel(); s.rank.kernels.timed() && k.excess > 0 && 2*excess >= s.causes.rest {
		s.cause, s.stack = causeKernel, k.stack
		s.why = text.Join(" at ", text.Valid(text.ShortKernel(k.name)), place(text.UserFrame(k.stack))) + " took " + text.Duration(k.mean) + " on average"
		if k.usual > 0 {
			s.why += ", and " + text.Duration(k.usual) + " on its peers"
		} else {
			s.why += ", and its peers do not run it"
		}
		if 2*k.excess < excess {
			s.why += "; its other kernels are slow too"
		}
		s.cure = "compare that GPU's clocks and throttling, and that rank's inputs, with the others'"
		return
	}
	s.cause, s.stack, s.why = causeUnknown, s.member.stack, "cannot tell why"
	if at := place(text.UserFrame(s.stack)); at != "" {
		s.why += ", but it happens before " + at
	}
	if !s.rank.kernels.timed() {
		s.cure = "to tell a slow kernel from a slow host, " + gputime.Cure
	}
}

// stragglerFindings makes one finding of the ranks that are late for one reason.
func stragglerFindings(all []*suspect) (findings []finding.Finding) {
	type reason struct{ cause, line string }
	var reasons []reason
	groups := map[reason][]*suspect{}
	for _, s := range all {
		key := reason{s.cause, text.UserFrame(s.stack)}
		if groups[key] == nil {
			reasons = append(reasons, key)
		}
		groups[key] = append(groups[key], s)
	}
	for _, key := range reasons[:min(len(reasons), maxStragglers)] {
		findings = append(findings, stragglerFinding(groups[key], all))
	}
	return findings
}

func stragglerFinding(group, all []*suspect) finding.Finding {
	worst := group[0]
	f := finding.Finding{
		Kind: "straggler", Cause: worst.cause, Cure: worst.cure, Comm: worst.comm.id(), Timing: worst.timing(),
		Stack: text.ValidFrames(worst.stack), Evidence: worst.evidence(), Blocked: &finding.Who{},
	}
	for i, s := range group {
		if f.Add(s.rank.identity()); i < maxMoments {
			f.Moments = append(f.Moments, s.worst.of(s.rank.process)...)
		}
	}
	for _, m := range worst.comm.members {
		if !slices.ContainsFunc(all, func(s *suspect) bool { return s.rank == m.rank }) {
			f.Blocked.Add(m.rank.identity())
		}
	}
	verb := " held up "
	if worst.neverWaits() {
		verb = " called late on "
	}
	subject := worst.rank.identity().String()
	if len(group) > 1 {
		subject = f.String() + " are late. At worst, " + subject
	}
	f.Message = fmt.Sprintf("%s%s%s for %s, %s of the time: %s", subject, verb, worst.comm,
		text.Duration(worst.cost()), text.Percent(share(worst.cost(), worst.rank.watched())), worst.why)
	return f
}

func (s *suspect) evidence() []string {
	evidence := []string{fmt.Sprintf("it came last to %s of %s, and its longest delay was %s; its peers each held up the others for %s",
		text.Count(s.last), text.Plural(s.compared, "collective"), text.Duration(s.longestDelay()), text.Duration(s.usual))}
	var parts []string
	for _, part := range []struct {
		nanoseconds int64
		what        string
	}{
		{s.causes.migrating, "in the driver's stalls"}, {s.causes.collecting, "in garbage collection"},
		{s.causes.loading, "in the DataLoader"}, {s.causes.host, "with its GPU idle otherwise"}, {s.causes.rest, "with work on its GPU"},
	} {
		if part.nanoseconds > s.caused/20 {
			parts = append(parts, text.Duration(part.nanoseconds)+" "+part.what)
		}
	}
	evidence = append(evidence, "beyond what the middle rank took, it spent "+text.Join(", ", parts...))
	switch s.timing() {
	case finding.OnHost:
		return append(evidence, "these are the times of calls: no wait was seen to cover these collectives, so it cannot be told whether the GPUs did")
	case event.Bound.String():
		return append(evidence, "these are the times of calls, counted only where a wait showed that its GPU had run dry or caught up")
	}
	return append(evidence, "these are the starts of the collectives on the GPUs")
}
