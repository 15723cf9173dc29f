package clocks

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/gtrace/gtrace/internal/event"
)

// Each host shares a communicator only with its neighbours, so errors add up along the chain.
func TestAlignmentUndoesAnyOffsetAndDriftWhoeverArrivesLate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const start, step, rounding = int64(1.8e18), int64(100e6), 4
		hosts, collectives := rapid.IntRange(2, 5).Draw(t, "hosts"), rapid.IntRange(16, 60).Draw(t, "collectives")
		jitter := rapid.Int64Range(0, 1000).Draw(t, "jitter")
		shown := []func(int64) int64{func(truth int64) int64 { return truth }}
		for range hosts - 1 {
			offset, ppm := rapid.Int64Range(-3600e9, 3600e9).Draw(t, "offset"), rapid.Int64Range(-500, 500).Draw(t, "ppm")
			shown = append(shown, func(truth int64) int64 { return truth + offset + (truth-start)*ppm/1e6 })
		}
		var all Samples
		for host := range hosts {
			var own Samples
			process := &event.Process{ID: event.ProcessID{Host: fmt.Sprint(host)}, WorldRank: event.Some(host)}
			late := rapid.Int64Range(0, step/2).Draw(t, "late")
			for comm := max(host-1, 0); comm <= min(host, hosts-2); comm++ {
				for i := range int64(collectives) {
					called := shown[host](start + i*step + late)
					end := shown[host](start+(i+1)*step) + rapid.Int64Range(0, jitter).Draw(t, "error")
					own.Add(&event.Event{
						Kind: event.KindCollective, Name: "AllReduce", Process: process, Time: called,
						Comm: &event.Communicator{Hash: event.Some(uint64(comm))}, Collective: &event.CollectiveCall{Match: uint64(comm)<<32 + uint64(i) + 1},
						Span: event.Span{Timing: event.Device, Start: called, Duration: end - called},
					})
				}
			}
			all.Merge(&own)
		}
		alignment := all.Align()
		truth := start + rapid.Int64Range(step, int64(collectives)*step).Draw(t, "moment")
		for host, c := range alignment.Clocks {
			wrong := alignment.Move(fmt.Sprint(host), shown[host](truth)) - truth
			// A line through ends that are each off by the jitter is off by a few times that at its own ends.
			if limit := int64(host) * 8 * (jitter + rounding); c.Error == nil || max(wrong, -wrong) > limit || *c.Error > limit {
				t.Fatalf("host %d is off by %d ns with the clock %+v, over the limit of %d", host, wrong, c, limit)
			}
		}
	})
}
