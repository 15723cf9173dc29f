package job

import (
	"math"
	"testing"

	"pgregory.net/rapid"
)

func TestClockConvertsTicksOfAnyRateAndOrigin(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		perTick := rapid.Float64Range(0.4, 40).Draw(t, "ns per tick")
		origin, boot := rapid.Uint64Range(1, 1<<63).Draw(t, "origin"), rapid.Int64Range(0, 1e17).Draw(t, "boot")
		truth := func(ticks uint64) int64 { return boot + int64(math.Round(float64(ticks-origin)*perTick)) }
		var c Clock
		now := origin
		c.Learn(now, truth(now))
		for _, step := range rapid.SliceOfN(rapid.Uint64Range(1e6, 2e9), 1, 40).Draw(t, "steps") {
			now += step
			c.Learn(now, truth(now))
			// Another thread's pair may come late.
			c.Learn(now-step/2, truth(now-step/2)+1e6)
			ticks := now - rapid.Uint64Range(0, step).Draw(t, "ago")
			if wrong := c.Time(ticks) - truth(ticks); !c.Known() || max(wrong, -wrong) > 2 {
				t.Fatalf("tick %d is off by %d ns", ticks-origin, wrong)
			}
		}
	})
}
