package perfetto

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/gtrace/gtrace/internal/event"
)

var seed = flag.Uint64("seed", 1, "seed of the random slices")

// Each case is a thread and a stream of its own, so that one run of Perfetto checks them all. Times
// come from a few nanoseconds, which makes ties, empty slices and crossings the rule.
func TestRandomSlicesKeepTheirTimes(t *testing.T) {
	random := rand.New(rand.NewPCG(*seed, 0))
	interval := func(limit int64) (start, end int64) {
		a, b := random.Int64N(limit), random.Int64N(limit)
		return min(a, b), max(a, b)
	}
	var events []event.Event
	var want []drawn
	var arrows []arrow
	for c := range 600 {
		limit := []int64{3, 8, 40}[c%3]
		for i := range 1 + random.IntN(30) {
			start, end := interval(limit)
			e := lasting(call(rank(0), event.KindRange, fmt.Sprint(c, ".", i), start), end-start)
			e.TID, e.Thread, e.Stream = 1000+c, fmt.Sprint("t", c), fmt.Sprint(c)
			host := drawn{rank0, e.Thread, e.Name, start, end}
			if random.IntN(2) == 0 {
				start, end = interval(limit)
				e.Kind = event.KindKernel
				e = timed(e, event.Device, start, end, 0)
				span := drawn{rank0, "GPU stream " + e.Stream, e.Name, start, end}
				want = append(want, span)
				if start >= host.Start {
					arrows = append(arrows, arrow{host, span})
				}
			}
			events, want = append(events, e), append(want, host)
		}
	}
	random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	tr := load(t, events...)
	checkSlices(t, tr, want...)
	checkArrows(t, tr, arrows...)
}

func TestSlicesBeyondEveryLimitKeepTheirTimes(t *testing.T) {
	var events []event.Event
	var want []drawn
	add := func(start, end int64) {
		events = append(events, lasting(call(rank(0), event.KindRange, fmt.Sprint(len(events)), start), end-start))
		want = append(want, drawn{rank0, "main", fmt.Sprint(len(want)), start, end})
	}
	for i := range int64(3 * maxEdges) {
		add(10*i, 10*i+5)
	}
	// These cross or enclose slices that have been forgotten.
	add(2, 12)
	add(7, 30*maxEdges)
	for i := range int64(400) {
		add(ms-i, ms+1+i)
	}
	for i := range int64(400) {
		add(2*ms+i, 3*ms-i)
	}
	for i := range int64(3 * maxLanes) {
		add(4*ms+i, 5*ms+i)
		kernel := timed(call(rank(0), event.KindKernel, "k", 4*ms), event.Device, 4*ms+i, 5*ms+i, 0)
		events = append(events, kernel)
		want = append(want, drawn{rank0, "main", "k", 4 * ms, 4 * ms})
	}
	for i := range int64(3 * maxLanes) {
		want = append(want, drawn{rank0, "GPU stream unknown", "k", 4*ms + i, 5*ms + i})
	}
	checkSlices(t, load(t, events...), want...)
}

func TestLateCallsNestInsideTheirRange(t *testing.T) {
	tr := load(t,
		lasting(call(rank(0), event.KindWait, "wait", 50), 10),
		lasting(call(rank(0), event.KindRange, "step", 0), 100),
		lasting(call(rank(0), event.KindAlloc, "late", 10), 10),
	)
	all := tr.Slices()
	for _, s := range all[1:] {
		if s.TrackID != all[0].TrackID || s.Depth != 1 {
			t.Errorf("%s is not right below %s: %+v", s.Name, all[0].Name, s)
		}
	}
}
