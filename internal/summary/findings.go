package summary

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

// blockedAfter separates a call that is stuck from one that merely straddles the end of the trace.
const blockedAfter = int64(10 * time.Second)

type finding struct {
	Kind    string   `json:"kind"`
	Message string   `json:"message"`
	Cure    string   `json:"cure,omitempty"`
	Comm    string   `json:"comm,omitempty"`
	GPUs    []string `json:"gpus,omitempty"`
	who
	// Blocked ranks may be waiting for the one at fault, so they are not among Ranks.
	Blocked *who     `json:"blocked,omitempty"`
	Stack   []string `json:"stack,omitempty"`
}

// findings returns what is wrong, worst first.
func (r *report) findings() []finding {
	findings := append([]finding{}, r.incidents.findings(event.Reset, event.VMFault)...)
	findings = append(findings, r.headFindings()...)
	for _, g := range r.unfinishedGroups() {
		if g.blocked {
			findings = append(findings, finding{Kind: "unfinished", Message: g.String(), Comm: g.longest.Comm, Blocked: &g.who, Stack: g.longest.Stack})
		}
	}
	findings = append(findings, r.stallFindings()...)
	findings = append(findings, r.hostFindings()...)
	findings = append(findings, r.incidents.findings(event.ThermalThrottle)...)
	for _, c := range r.Lost {
		findings = append(findings, finding{Kind: "lost", Message: c.lossMessage(), Cure: c.Cure, who: c.who})
	}
	for _, c := range r.Gaps {
		findings = append(findings, finding{Kind: "lost", Message: c.gapMessage(), Cure: c.Cure, who: c.who})
	}
	return findings
}

func isBlocked(call unfinishedReport) bool { return orZero(call.Duration) > blockedAfter }

func (r *report) anyBlocked() bool { return slices.ContainsFunc(r.Unfinished, isBlocked) }

// notBlocked returns the ranks that were not stuck in a call when the trace ended.
func (r *report) notBlocked() (others who) {
	var blocked who
	for _, call := range r.Unfinished {
		if isBlocked(call) {
			blocked.add(call.identity)
		}
	}
	for _, rank := range r.Ranks {
		if rank.WorldRank != nil && !slices.Contains(blocked.Ranks, *rank.WorldRank) {
			others.add(rank.identity)
		}
	}
	return others
}

// An unfinishedGroup is the ranks that were in the same call when their traces ended.
type unfinishedGroup struct {
	longest  unfinishedReport
	shortest int64
	blocked  bool
	who      who
}

// unfinishedGroups returns the longest first.
func (r *report) unfinishedGroups() []*unfinishedGroup {
	type key struct {
		name, comm string
		blocked    bool
	}
	var groups []*unfinishedGroup
	byKey := map[key]*unfinishedGroup{}
	for _, call := range r.Unfinished {
		k := key{call.Name, call.Comm, isBlocked(call)}
		g := byKey[k]
		if g == nil {
			g = &unfinishedGroup{longest: call, blocked: k.blocked}
			byKey[k] = g
			groups = append(groups, g)
		}
		g.who.add(call.identity)
		if call.Duration != nil {
			g.shortest = *call.Duration
		}
	}
	return groups
}

func (g *unfinishedGroup) String() string {
	s := cmp.Or(g.who.String(), "a process") + " had been in " + g.longest.Name
	if g.longest.Duration != nil {
		duration := text.Duration(*g.longest.Duration)
		if shortest := text.Duration(g.shortest); shortest != duration {
			duration = shortest + " to " + duration
		}
		s += " for " + duration
	}
	if frame := text.UserFrame(g.longest.Stack); text.ParseFrame(frame).Python {
		return s + " when tracing ended, at " + text.ShortFrame(frame)
	}
	return s + " when tracing ended"
}

func (c causeReport) lossMessage() string {
	return c.explained(text.Plural(c.Count, "record") + " lost")
}

func (c causeReport) gapMessage() string {
	missing := "calls"
	if c.Name == driverGap {
		missing = "driver events"
	}
	return c.explained(text.Plural(c.Count, "gap") + " with an unknown number of " + missing)
}

func (c causeReport) explained(what string) string {
	return join(": ", join(" in ", what, c.subject()), strings.TrimSuffix(c.Message, "."))
}

// subject names the ranks that c concerns, and other processes only if there is no rank.
func (c causeReport) subject() string {
	if ranks := c.String(); ranks != "" || c.IdleProcesses == 0 {
		return ranks
	}
	return text.Plural(uint64(c.IdleProcesses), "process") + " without GPU calls"
}
