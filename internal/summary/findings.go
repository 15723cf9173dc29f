package summary

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/text"
)

// blockedAfter separates a call that is stuck from one that merely straddles the end of the trace.
const blockedAfter = int64(10 * time.Second)

// starvedAfter does the same for the DataLoader, which waits for no other rank.
const starvedAfter = int64(time.Second)

// findings returns what is wrong, worst first.
func (r *report) findings() []finding.Finding {
	findings := append([]finding.Finding{}, r.incidents.findings(event.Reset, event.VMFault)...)
	if r.Hang != nil {
		findings = append(findings, r.Hang.Findings...)
	}
	findings = append(findings, r.headFindings()...)
	for _, g := range r.starvedGroups() {
		f := g.finding()
		f.Who = g.who
		findings = append(findings, f)
	}
	for _, g := range r.unfinishedGroups() {
		if g.blocked {
			f := g.finding()
			f.Blocked = &g.who
			findings = append(findings, f)
		}
	}
	findings = append(findings, r.Result.Findings...)
	findings = append(findings, r.stallFindings()...)
	findings = append(findings, r.hostFindings()...)
	findings = append(findings, r.incidents.findings(event.ThermalThrottle)...)
	for _, c := range r.Lost {
		findings = append(findings, finding.Finding{Kind: "lost", Message: c.lossMessage(), Cure: c.Cure, Who: c.Who})
	}
	for _, c := range r.Gaps {
		findings = append(findings, finding.Finding{Kind: "lost", Message: c.gapMessage(), Cure: c.Cure, Who: c.Who})
	}
	return findings
}

// Marks returns the findings that a timeline does not show already. One that has no moments of its
// own gets the whole trace.
func (s *Summary) Marks() []finding.Finding {
	marks := slices.DeleteFunc(s.report().Findings, func(f finding.Finding) bool { return f.Kind == "lost" })
	for i, f := range marks {
		if len(f.Moments) == 0 {
			marks[i].Moments = []finding.Moment{{Start: s.start, Duration: s.end - s.start}}
		}
	}
	return marks
}

func (g *unfinishedGroup) finding() finding.Finding {
	return finding.Finding{
		Kind: "unfinished", Message: g.String(), Comm: g.longest.Comm, Stack: g.longest.Stack,
		Timing: finding.OnHost, Moments: []finding.Moment{g.longest.moment},
	}
}

func isBlocked(call unfinishedReport) bool {
	return call.Name != event.DataLoader && orZero(call.Duration) > blockedAfter
}

// isStarved reports whether a process was in its DataLoader at the end, and not merely in passing.
func (r *report) isStarved(call unfinishedReport) bool {
	return call.Name == event.DataLoader && (orZero(call.Duration) >= starvedAfter || len(r.Ranks) == 0)
}

func (r *report) starvedGroups() []*unfinishedGroup {
	return slices.DeleteFunc(r.unfinishedGroups(), func(g *unfinishedGroup) bool { return !g.starved })
}

func (r *report) anyBlocked() bool { return slices.ContainsFunc(r.Unfinished, isBlocked) }

// notBlocked returns the ranks that were not stuck in a call when the trace ended.
func (r *report) notBlocked() (others finding.Who) {
	var blocked finding.Who
	for _, call := range r.Unfinished {
		if isBlocked(call) {
			blocked.Add(call.Identity)
		}
	}
	for _, rank := range r.Ranks {
		if rank.WorldRank != nil && !slices.Contains(blocked.Ranks, *rank.WorldRank) {
			others.Add(rank.Identity)
		}
	}
	return others
}

// An unfinishedGroup is the ranks that were in the same call when their traces ended.
type unfinishedGroup struct {
	longest  unfinishedReport
	shortest int64
	blocked  bool
	starved  bool
	who      finding.Who
}

// unfinishedGroups returns the longest first.
func (r *report) unfinishedGroups() []*unfinishedGroup {
	type key struct {
		name, comm, place string
		blocked, starved  bool
	}
	var groups []*unfinishedGroup
	byKey := map[key]*unfinishedGroup{}
	for _, call := range r.Unfinished {
		k := key{name: call.Name, comm: call.Comm, blocked: isBlocked(call), starved: r.isStarved(call)}
		if call.Name == event.DataLoader {
			k.place = text.UserFrame(call.Stack)
		}
		g := byKey[k]
		if g == nil {
			g = &unfinishedGroup{longest: call, blocked: k.blocked, starved: k.starved}
			byKey[k] = g
			groups = append(groups, g)
		}
		g.who.Add(call.Identity)
		if call.Duration != nil {
			g.shortest = *call.Duration
		}
	}
	return groups
}

func (g *unfinishedGroup) String() string {
	subject, frame := cmp.Or(g.who.String(), "a process"), text.UserFrame(g.longest.Stack)
	var duration string
	if g.longest.Duration != nil {
		duration = text.Duration(*g.longest.Duration)
		if shortest := text.Duration(g.shortest); shortest != duration {
			duration = shortest + " to " + duration
		}
	}
	if g.longest.Name == event.DataLoader {
		verb := " was"
		if len(g.who.Ranks)+len(g.who.PIDs) > 1 {
			verb = " were"
		}
		s := text.Join(" at ", subject+verb+" still in the DataLoader", text.Place(frame)) + " when tracing ended"
		return text.Join(", after about ", s, duration)
	}
	s := text.Join(" for ", subject+" had been in "+g.longest.Name, duration)
	if text.ParseFrame(frame).Python {
		return s + " when tracing ended, at " + text.ShortFrame(frame)
	}
	return s + " when tracing ended"
}

func (c causeReport) lossMessage() string {
	return c.explained(text.Plural(c.Count, "record") + " lost")
}

func (c causeReport) gapMessage() string {
	missing := cmp.Or(map[string]string{driverGap: "driver events", counterGap: "counter samples"}[c.Name], "calls")
	return c.explained(text.Plural(c.Count, "gap") + " with an unknown number of " + missing)
}

func (c causeReport) explained(what string) string {
	return text.Join(": ", text.Join(" in ", what, c.subject()), strings.TrimSuffix(c.Message, "."))
}

// subject names the ranks that c concerns, and other processes only if there is no rank.
func (c causeReport) subject() string {
	if ranks := c.String(); ranks != "" || c.IdleProcesses == 0 {
		return ranks
	}
	return text.Plural(uint64(c.IdleProcesses), "process") + " without GPU calls"
}
