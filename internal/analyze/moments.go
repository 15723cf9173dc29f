package analyze

import (
	"cmp"
	"slices"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/finding"
)

const maxMoments = 8

// moments keeps the longest, in that order.
type moments []finding.Moment

func (m *moments) add(moment finding.Moment) {
	if n := len(*m); n == maxMoments && moment.Duration <= (*m)[n-1].Duration {
		return
	}
	i, _ := slices.BinarySearchFunc(*m, moment, func(a, b finding.Moment) int { return cmp.Compare(b.Duration, a.Duration) })
	*m = slices.Insert((*m)[:min(len(*m), maxMoments-1)], i, moment)
}

func (m moments) of(p *event.Process) []finding.Moment {
	own := slices.Clone(m)
	for i := range own {
		own[i].Process = p
	}
	return own
}

// median returns the lower one, or 0 of none. It sorts the values.
func median(values []int64) int64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

func share(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }

func clamp(value, most int64) int64 { return max(min(value, most), 0) }
