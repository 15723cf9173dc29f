package nccl

import (
	"testing"

	"pgregory.net/rapid"
)

func TestGPUTimeIsNeverEarlyAndAsGoodAsThePromptestReading(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const span, rounding = 900e6, 2
		origin, boot := rapid.Int64Range(1, 2e18).Draw(t, "origin"), rapid.Int64Range(0, 1e17).Draw(t, "boot")
		ppm := rapid.Int64Range(-200, 200).Draw(t, "ppm")
		truth := func(timer int64) int64 { return boot + timer + timer*ppm/1e6 }
		var c gpuClock
		asked, best := rapid.Int64Range(0, span).Draw(t, "asked"), int64(1e18)
		for _, timer := range rapid.SliceOfN(rapid.Int64Range(0, span), 1, 100).Draw(t, "readings") {
			delay := rapid.Int64Range(0, 5e6).Draw(t, "delay")
			c.learn(uint64(origin+timer), truth(timer)+delay)
			// The drift is unknown, so it may count twice. Another reading of the slot may be kept in this one's place.
			best = min(best, delay+2*(max(timer-asked, asked-timer)+1<<slotBits)/driftDivisor)
		}
		if late := origin + asked + c.toHost(uint64(origin+asked)) - truth(asked); late < -rounding || late > best+rounding {
			t.Fatalf("it is %d ns late, and could be %d", late, best)
		}
	})
}
