package budget

import (
	"cmp"
	"slices"

	"github.com/gtrace/gtrace/internal/record"
)

const (
	everything = record.Groups(1<<record.GroupCount-1) &^ (1 << record.Kept)
	// A group is not worth shedding if it takes less than negligible of the limit. Nor is it if the probes that
	// always stay exceed the limit, and it adds less than smallBeside to them, or for waits, waitsBeside.
	negligible, smallBeside, waitsBeside = 0.02, 0.1, 0.5
)

// ladder lists the groups that each need the one before. Waits and the order of streams bound the collectives.
// Without that order a kernel may be taken to run while it goes into a graph, and a product is timed by its kernels.
var ladder = []record.Group{record.Waits, record.StreamOrder, record.Work, record.Products}

func withDependents(out record.Groups) record.Groups {
	for i, g := range ladder[1:] {
		if out.Has(ladder[i]) {
			out |= g.Set()
		}
	}
	return out
}

// small returns the share up to which a group stays even if there is no room for it.
func (s shares) small(g record.Group, limit float64) float64 {
	switch {
	case s[record.Kept] <= limit:
		return negligible * limit
	case g == record.Waits:
		return waitsBeside * s[record.Kept]
	}
	return smallBeside * s[record.Kept]
}

// exclude returns the candidates for which a part of the limit has no room, beside the groups that are neither
// candidates nor out. What bounds the collectives is served first, and then the cheapest.
func (s shares) exclude(limit, part float64, candidates, out record.Groups) record.Groups {
	order := []record.Group{record.Polls, record.Work, record.Memory, record.Ranges, record.Network, record.Profiler}
	slices.SortStableFunc(order, func(a, b record.Group) int { return cmp.Compare(s[a], s[b]) })
	room := part*limit - s.without(candidates|out)
	for _, g := range slices.Concat(ladder[:2], order, ladder[3:]) {
		switch {
		case !candidates.Has(g):
		case withDependents(out).Has(g), s[g] > max(room, part*s.small(g, limit)):
			out |= g.Set()
		default:
			room -= s[g]
		}
	}
	return out & candidates
}
