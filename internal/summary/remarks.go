package summary

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/gputime"
	"github.com/gtrace/gtrace/internal/text"
)

func (v *view) copyRemark() string {
	var parts []string
	for _, c := range v.Copies {
		parts = append(parts, cmp.Or(c.Direction, "direction unknown")+" "+c.inWords())
	}
	return text.Truncate(text.Sentence(strings.Join(parts, "; ")), remarkWidth)
}

func (t workTotals) inWords() string {
	if t.Calls == 0 {
		return ""
	}
	words := text.Join(" in ", t.size(), text.Plural(t.Calls, "call"))
	switch t.Device.Spans {
	case 0:
		return words
	case t.Calls:
		return words + " (" + t.Device.total("") + ")"
	default:
		return words + " (" + t.Device.total("≥ ") + ")"
	}
}

func (v *view) graphRemark() string {
	var replays, captured string
	if g := v.Graphs; g.Replays > 0 {
		replays = text.Plural(g.Replays, "replay")
		if g.ContentsUnknown > 0 {
			replays += ", " + text.Count(g.ContentsUnknown) + " with contents unknown"
		}
	}
	if v.Captured > 0 {
		captured = text.Plural(v.Captured, "call") + " captured, not run"
	}
	return text.Sentence(text.Join("; ", replays, captured))
}

func (v *view) driverRemarks() []string {
	var remarks []string
	for _, f := range v.incidents.findings(event.Reset, event.VMFault, event.ThermalThrottle) {
		remarks = append(remarks, text.WithCure(f.Message, f.Cure))
	}
	return append(remarks, v.failedMigrationRemark())
}

func (v *view) timingRemark() string {
	var bound, observed string
	if v.Bound > 0 {
		bound = "Bound spans are not GPU times: the work ran somewhere between launch and a later wait."
	}
	if v.hasNoRoomForAgent() {
		bound = "Bound spans are not GPU times. To get those, use --inject or gtrace agent install DIR."
	}
	if slices.ContainsFunc(v.Collectives, func(c collectiveReport) bool { return c.Observed.Spans > 0 }) ||
		slices.ContainsFunc(v.Kernels, func(k kernelReport) bool { return k.Observed.Spans > 0 }) {
		observed = "Observed times (~) are estimates, made from the host."
		if v.queueErrors.Spans > 0 {
			observed = "Observed times (~) are estimates, made by watching the queues from the host: a kernel's ends may be off by " +
				rounded(v.queueErrors.Nanoseconds/int64(v.queueErrors.Spans), 2) + " on average. " +
				"Totals of kernels shorter than their error (?) say little, and can be several times too high."
		}
	}
	return text.Join(" ", bound, observed)
}

// hasNoRoomForAgent reports whether a line about the agent would cost rows, and so joins that about bounds.
func (v *view) hasNoRoomForAgent() bool { return v.needsAgent && v.Bound > 0 && v.rows <= fewRows }

func (v *view) agentRemark() string {
	if !v.needsAgent || v.hasNoRoomForAgent() || v.detailed && len(v.CannotTell) > 0 {
		return ""
	}
	return "For GPU times, " + gputime.AgentCure + "."
}

func (g *unfinishedGroup) remark() string {
	return text.Sentence(text.Capitalized(text.Truncate(g.String(), remarkWidth)))
}

func (v *view) starvedRemarks() (remarks []string) {
	for _, g := range v.starvedGroups() {
		remarks = append(remarks, g.remark())
	}
	return v.first(min(v.remarks, v.rows), remarks)
}

func (v *view) unfinishedRemarks() []string {
	var remarks []string
	for _, g := range v.unfinishedGroups() {
		if !g.starved {
			remarks = append(remarks, g.remark())
		}
	}
	remarks = v.first(min(v.remarks, v.rows), remarks)
	if others := v.notBlocked().String(); others != "" && v.anyBlocked() {
		remarks = append(remarks, "Not stuck in a GPU call, and so the place to look: "+others+".")
	}
	return remarks
}

func (v *view) untimedRemark() string {
	var parts []string
	var untimed uint64
	for _, kind := range slices.Sorted(maps.Keys(v.NotSeenToEnd)) {
		untimed += v.NotSeenToEnd[kind]
		parts = append(parts, text.Plural(v.NotSeenToEnd[kind], kind))
	}
	if parts == nil {
		return ""
	}
	remark := strings.Join(parts, ", ") + " not seen to end"
	switch {
	case v.anyBlocked() || len(v.headGroups(headShownAfter)) > 0:
		return remark + "."
	case untimed > v.ended && v.hasQueues:
		return remark + ", which is most."
	case untimed > v.ended:
		return remark + ", which is most: the job was rarely seen to wait."
	}
	return remark + " (some is normal as a trace ends)."
}

func (v *view) lossRemarks() []string {
	var remarks []string
	for _, c := range v.Lost {
		remarks = append(remarks, text.WithCure(c.lossMessage(), c.Cure))
	}
	for _, c := range v.Gaps {
		remarks = append(remarks, text.WithCure(c.gapMessage(), c.Cure))
	}
	remarks = v.first(v.remarks, remarks)
	if len(remarks) == 0 {
		remarks = []string{"No records were lost."}
	}
	if len(v.Driver) > 0 && !slices.ContainsFunc(v.Gaps, func(c causeReport) bool { return c.Name == driverGap }) {
		remarks = append(remarks, "The driver may drop its events without saying so.")
	}
	if v.IdleGaps > 0 {
		remarks = append(remarks, text.Plural(v.IdleGaps, "gap")+" in processes that made no GPU call.")
	}
	return remarks
}

func (v *view) costRemark() string {
	var worst, busiest *rankReport
	for i := range v.Ranks {
		r := &v.Ranks[i]
		if r.CostShare != nil && (worst == nil || *r.CostShare > *worst.CostShare) {
			worst = r
		}
		if r.Hits != nil && (busiest == nil || *r.Hits > *busiest.Hits) {
			busiest = r
		}
	}
	switch {
	case worst != nil:
		whose := worst.String()
		if len(v.Ranks) > 1 {
			whose += ", the most of any"
		}
		return "Probes took an estimated " + text.Percent(*worst.CostShare) + " of the time of " + whose + " (" + text.Plural(*worst.Hits, "hit") + ")."
	case busiest != nil:
		return "Unknown: up to " + text.Plural(*busiest.Hits, "probe hit") + " a rank, but the cost of one was not measured."
	case len(v.Ranks) > 0:
		return "Unknown: the trace holds no count of probe hits."
	default:
		return ""
	}
}

func (v *view) noteRemarks() []string {
	var remarks []string
	for _, c := range v.Notes {
		remarks = append(remarks, text.WithCure(text.Join(": ", text.Capitalized(c.subject()), cmp.Or(c.Message, c.Name)), c.Cure))
	}
	return v.first(v.remarks, remarks)
}

// first returns up to n remarks, of which the last says how many more there are.
func (v *view) first(n int, remarks []string) []string {
	if len(remarks) > n {
		v.cut = true
		remarks[n-1] += " (" + text.Count(uint64(len(remarks)-n)) + " more)"
		return remarks[:n]
	}
	return remarks
}
