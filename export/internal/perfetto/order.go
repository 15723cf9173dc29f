package perfetto

import (
	"cmp"
	"slices"
)

const (
	// paddingTrack ends in " Timeline" because v47 hides such tracks, and yet counts their slices.
	paddingTrack = "padding to sort the Timeline"
	// Padding may grow a trace by minPaddingBudget slices, or by one part in paddingShare.
	minPaddingBudget = 10_000
	paddingShare     = 10
)

// padIntoRankOrder sorts the ranks in UIs that ignore the order that their tracks ask for. Those
// put the process with most slices first and break ties by name, so each rank is given instants
// until it beats the next. Ranks that differ too much for that to be cheap are left as they are.
func (w *Writer) padIntoRankOrder() {
	var groups []*process
	for _, e := range w.processes.byAge() {
		if e.value.uuid != 0 {
			groups = append(groups, &e.value)
		}
	}
	slices.SortStableFunc(groups, func(a, b *process) int {
		return cmp.Or(cmp.Compare(a.order(), b.order()), cmp.Compare(b.slices, a.slices))
	})

	padding, total := make([]int, len(groups)), 0
	for i := len(groups) - 2; i >= 0; i-- {
		p, next := groups[i], groups[i+1]
		if !p.WorldRank.OK {
			continue
		}
		needed := next.slices + padding[i+1]
		if p.name() > next.name() {
			needed++
		}
		padding[i] = max(needed-p.slices, 0)
		total += padding[i]
	}
	if total > max(minPaddingBudget, w.enc.slices/paddingShare) {
		return
	}

	w.enc.args.reset()
	for i, p := range groups {
		row := flatRow{name: paddingTrack, parent: p.uuid}
		for range padding[i] {
			row.draw(w.enc, &slice{start: w.earliest, end: w.earliest, name: "padding"})
		}
	}
}
