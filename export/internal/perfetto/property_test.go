package perfetto

import (
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// The model reads a track as Perfetto does: by time, then in the file's order, with each end closing the latest begin.
func TestLaneTakesOnlySlicesThatKeepTheirEnds(t *testing.T) {
	type span struct{ start, end int64 }
	readBack := func(spans []span) bool {
		type mark struct {
			time  int64
			of    span
			isEnd bool
		}
		var marks []mark
		for _, s := range spans {
			marks = append(marks, mark{s.start, s, false}, mark{s.end, s, true})
		}
		slices.SortStableFunc(marks, func(a, b mark) int { return cmp.Compare(a.time, b.time) })
		var open []span
		for _, m := range marks {
			switch {
			case !m.isEnd:
				open = append(open, m.of)
			case open[len(open)-1].end != m.time:
				return false
			default:
				open = open[:len(open)-1]
			}
		}
		return true
	}
	rapid.Check(t, func(t *rapid.T) {
		var lane nestedLane
		var taken []span
		for range rapid.IntRange(1, 60).Draw(t, "slices") {
			start := rapid.Int64Range(0, 100).Draw(t, "start")
			s := span{start, start + rapid.Int64Range(1, 60).Draw(t, "duration")}
			touches := func(o span) bool { return o.start <= s.end && s.start <= o.end }
			switch {
			case lane.insert(s.start, s.end):
				if taken = append(taken, s); !readBack(taken) {
					t.Fatalf("Perfetto would swap ends among %v", taken)
				}
			case !slices.ContainsFunc(taken, touches):
				t.Fatalf("%v was refused, and touches none of %v", s, taken)
			}
		}
	})
}
