//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
)

func checkAllocations(t *testing.T, j tracedJob) {
	for _, s := range append(j.seen(t, "alloc", testbed.KindAlloc), j.seen(t, "free", testbed.KindFree)...) {
		s.expectDriverName(t)
		s.expect(t, "bytes", s.event.Bytes, s.call.Bytes)
		s.expect(t, "direction", s.event.Direction, s.call.Memory)
		s.expect(t, "address", s.event.Address, fmt.Sprintf("%#x", s.call.Address))
		s.expectEndWithin(t, s.call)
	}
}

// checkMemoryCounters finds a call for each change of a counter. Threads race, so the log does not
// fix their order.
func checkMemoryCounters(t *testing.T, j tracedJob) {
	for _, r := range j.ranks {
		for counter, memory := range map[string]string{"gpu_memory": "device", "pinned_memory": "host", "managed_memory": "managed"} {
			calls := thoseThat(r.truth.Of(testbed.KindAlloc, testbed.KindFree), func(call testbed.Call) bool { return call.Memory == memory })
			samples := r.events.of("counter").where(func(e event) bool { return e.Name == counter })
			if len(calls) == 0 || len(samples) != len(calls) {
				t.Fatalf("rank %d: %s has %d samples for %d calls", r.number, counter, len(samples), len(calls))
			}
			var before int64
			for _, sample := range samples {
				change := int64(*sample.Value) - before
				causes := thoseThat(calls, func(call testbed.Call) bool {
					return (call.Kind == testbed.KindAlloc) == (change > 0) && int64(call.Bytes) == max(change, -change) &&
						isWithinCall(sample.Time, call)
				})
				if len(causes) == 0 || sample.Unit != "bytes" {
					t.Fatalf("rank %d: no call changed %s by %d %s at %d", r.number, counter, change, sample.Unit, sample.Time)
				}
				// The call that ends first is the one that no later sample can need more.
				cause := slices.MinFunc(causes, func(a, b testbed.Call) int { return int(a.After - b.After) })
				calls, before = slices.DeleteFunc(calls, func(call testbed.Call) bool { return call == cause }), int64(*sample.Value)
			}
		}
	}
}
