package top

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/page"
	"github.com/gtrace/gtrace/internal/text"
)

// quietAfter is longer than the pauses within a usual step.
const quietAfter = 3 * time.Second

func (m *Model) sortedRanks() []*rank {
	place := func(r *rank) int {
		if !r.process.WorldRank.OK {
			return math.MaxInt
		}
		return r.process.WorldRank.Value
	}
	return slices.SortedFunc(maps.Values(m.ranks), func(a, b *rank) int {
		return cmp.Or(cmp.Compare(place(a), place(b)), cmp.Compare(a.process.ID.PID, b.process.ID.PID), cmp.Compare(a.endedAt, b.endedAt))
	})
}

func (m *Model) rankSection(w *window, status Status) section {
	s := section{name: "ranks", weight: 3, cutsLast: true, columns: []page.Column{
		page.Left("Rank"), page.Right("pid"), page.Right("kern/s"), page.Right("coll/s"), page.Right("wait"),
		page.Right("GC"), page.Right("data"), page.Right("GPU"), page.Left("at"),
	}}
	places := w.longestPlaces()
	for _, r := range m.sortedRanks() {
		share := func(c *cover) string { return text.Percent(c.share(w.from, w.to)) }
		name, kernels, wait, gc, data, busy := "-", rate(w.perSecond(w.rankKernels[r].calls)), share(&r.waiting), "", "", ""
		if r.process.WorldRank.OK {
			name = strconv.Itoa(r.process.WorldRank.Value)
		}
		if !status.NoStacks && slices.ContainsFunc(r.stack, func(frame string) bool { return text.ParseFrame(frame).Python }) {
			gc, data = share(&r.collecting), share(&r.loading)
		}
		if r.timedAt > w.from && r.untimedAt < w.from {
			busy = share(&r.busy)
		}
		if r.kernelsShedAt > w.from {
			kernels, busy = "shed", ""
		}
		if r.waitsShedAt > w.from {
			wait = "shed"
		}
		at := text.ShortFrame(text.UserFrame(r.stack))
		// A call is seen only once it has ended, so a quiet rank may be in a wait or a DataLoader all the time.
		if idle := status.Idle[r.process.ID]; r.endedAt != 0 {
			at = text.Join(" ", "ENDED", at)
		} else if idle >= quietAfter {
			at, wait, gc, data, busy = text.Join(" ", "QUIET", idle.Round(time.Second).String(), at), "", "", "", ""
		} else if frame, ok := places[r]; ok {
			at = text.ShortFrame(frame)
		}
		s.rows = append(s.rows, []string{
			name, strconv.Itoa(r.process.ID.PID), kernels, rate(w.perSecond(w.rankCollectives[r].calls)), wait, gc, data, busy, at,
		})
	}
	return s
}

// longestPlaces returns the line at which each rank was held up longest, if that was for a tenth of the time. Its
// latest call says less: work is reported at the end of a step.
func (w *window) longestPlaces() map[*rank]string {
	longest := map[*rank]string{}
	for _, p := range byWeight(w.places, func(p place) string { return p.frame }) {
		if longest[p.rank] == "" && 10*w.places[p].duration >= w.to-w.from {
			longest[p.rank] = p.frame
		}
	}
	return longest
}

func (m *Model) quietWords(status Status) string {
	if len(m.ranks) == 0 && time.Duration(m.open*slotLength) < quietAfter {
		return "No GPU call yet. If none shows within 3 s, try gtrace hang."
	} else if len(m.ranks) == 0 {
		return "No GPU call yet. If the job is stuck, try gtrace hang."
	}
	var quiet finding.Who
	for _, r := range m.sortedRanks() {
		if r.endedAt == 0 && status.Idle[r.process.ID] >= quietAfter {
			quiet.Add(finding.Identify(r.process))
		}
	}
	if quiet.Len() == 0 {
		return ""
	}
	return text.Capitalized(quiet.String()) + ". If the job is stuck, try gtrace hang."
}
