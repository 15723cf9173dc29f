package hang

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/finding"
)

// maxCompared bounds the levels that are each compared with all the others.
const maxCompared = 256

func conflict(a, b []*member) bool {
	return !covers(a[0].counts(), b[0].counts()) && !covers(b[0].counts(), a[0].counts())
}

// mismatches finds ranks that have more of one collective and fewer of another. No difference in pace or in
// the time of the snapshots can give that.
func (j *job) mismatches() (found []finding.Finding) {
	diverged := filter(j.comms, func(c *comm) bool { return c.diverged })
	if len(diverged) == 0 {
		return nil
	}
	// Ranks in other communicators of the same size break a tie, as in tensor parallel pairs: they have
	// issued what the right side has.
	type shape struct {
		size   int
		counts event.Counts
	}
	usual := map[shape]int{}
	for _, c := range j.comms {
		for _, level := range c.levels {
			usual[shape{c.size, level[0].counts()}] += len(level)
		}
	}
	support := func(level []*member) (ranks int) {
		for other, n := range usual {
			if other.size == level[0].comm.size && covers(other.counts, level[0].counts()) {
				ranks += n
			}
		}
		return ranks
	}
	for _, c := range diverged[:min(len(diverged), maxFindings)] {
		found = append(found, j.mismatch(c, support))
	}
	return found
}

func (j *job) mismatch(c *comm, support func([]*member) int) finding.Finding {
	// The odd level conflicts with the most ranks. It is among the smallest.
	levels := slices.Clone(c.levels)
	slices.SortStableFunc(levels, func(a, b []*member) int { return cmp.Compare(len(a), len(b)) })
	opponents := func(level []*member) (n int) {
		for _, other := range levels {
			if conflict(level, other) {
				n += len(other)
			}
		}
		return n
	}
	odd, most := levels[0], 0
	for i, level := range levels {
		if i >= maxCompared && most > 0 {
			break
		}
		if n := opponents(level); n > most || n == most && support(level) < support(odd) {
			odd, most = level, n
		}
	}
	rivals := filter(levels, func(level []*member) bool { return conflict(odd, level) })
	rival := rivals[len(rivals)-1]

	culprits := processesOf(odd)
	f := finding.Finding{
		Kind: Mismatch, Cause: DifferentCollectives, Comm: c.hash(), Evidence: []string{c.evidence()},
		Message: fmt.Sprintf("%s issued %s on this communicator, where %s issued %s", culprits,
			surplus(odd[0].counts(), rival[0].counts()), processesOf(rival), surplus(rival[0].counts(), odd[0].counts())),
		Cure: "make every rank issue the same collectives in the same order: look for a branch on the rank or on its data",
	}
	if tie := opponents(rival) == most; tie && support(rival) != support(odd) {
		f.Evidence = append(f.Evidence, "The two sides are as large as each other, and the ranks of other communicators of this size side with "+
			processesOf(rival).String())
	} else if tie {
		culprits = processesOf(slices.Concat(odd, rival))
		f.Evidence = append(f.Evidence, "The two sides are as large as each other, so either may be the wrong one")
	}
	return j.complete(f, culprits)
}

// surplus names the collectives that a has and b lacks.
func surplus(a, b event.Counts) string {
	var parts []string
	for i, name := range event.Counted {
		if a[i] > b[i] && a[i]-b[i] == 1 {
			parts = append(parts, fmt.Sprintf("%s %d", name, b[i]))
		} else if a[i] > b[i] {
			parts = append(parts, fmt.Sprintf("%s %d-%d", name, b[i], a[i]-1))
		}
	}
	return strings.Join(parts, " and ")
}
