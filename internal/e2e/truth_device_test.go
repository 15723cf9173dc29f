//go:build linux

package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
)

// A ranWork is a kernel or a copy that the simulator ran, and the event of its launch.
type ranWork struct {
	event event
	work  testbed.DeviceWork
}

// ran pairs a rank's kernels or copies, NCCL's own included, with the simulator's. Threads race, so
// only work of one shape on one stream is taken to be in order.
func (r tracedRank) ran(t *testing.T, kind testbed.Kind) (pairs []ranWork) {
	t.Helper()
	all := thoseThat(r.truth.Device, func(w testbed.DeviceWork) bool { return w.Kind == kind && !w.Replayed })
	slices.SortStableFunc(all, func(a, b testbed.DeviceWork) int { return cmp.Compare(a.Submit, b.Submit) })
	waiting := groupedBy(all, func(w testbed.DeviceWork) string {
		return fmt.Sprint(loggedStream(testbed.Call{Stream: w.Stream}), w.Grid, w.Block, w.Bytes)
	})
	for _, e := range r.events.of(string(kind)).where(func(e event) bool { return !e.Captured }) {
		stream := e.Stream
		if strings.HasPrefix(stream, "per-thread") { // the simulator does not say whose
			stream = "per-thread 0"
		}
		shape := fmt.Sprint(stream, e.Grid, e.Block, *cmp.Or(e.Bytes, new(uint64)))
		if len(waiting[shape]) == 0 || waiting[shape][0].Submit < e.Time-clockSlack {
			t.Fatalf("rank %d: the simulator ran no %s %s for %s at %d", r.number, kind, shape, e.Name, e.Time)
		}
		pairs, waiting[shape] = append(pairs, ranWork{e, waiting[shape][0]}), waiting[shape][1:]
	}
	if len(pairs) != len(all) {
		t.Fatalf("rank %d ran %d of kind %s, and the trace has %d", r.number, len(all), kind, len(pairs))
	}
	return pairs
}

func (r tracedRank) kernelsByLaunch(t *testing.T) map[uint64]ranWork {
	t.Helper()
	kernels := map[uint64]ranWork{}
	for _, k := range r.ran(t, testbed.KindKernel) {
		if _, taken := kernels[k.event.Launch]; taken || k.event.Launch == 0 {
			t.Fatalf("rank %d: launch number %d does not tell one kernel", r.number, k.event.Launch)
		}
		kernels[k.event.Launch] = k
	}
	return kernels
}

// replayed pairs each node that a graph ran with the event of the replay. It leaves out nodes that
// either of two threads may have launched.
func (r tracedRank) replayed(t *testing.T) (pairs []ranWork) {
	t.Helper()
	calls := r.truth.Of(testbed.KindGraphLaunch)
	if len(calls) == 0 {
		return nil
	}
	replays := r.pair(t, calls, r.events.of("graph"))
	for _, work := range r.truth.Device {
		launchers := thoseThat(replays, func(s seenCall) bool {
			return s.call.DeviceStream() == work.Stream && s.call.Before <= work.Submit && work.Submit <= s.call.After
		})
		if work.Replayed && len(launchers) == 1 {
			pairs = append(pairs, ranWork{launchers[0].event, work})
		}
	}
	if len(pairs) == 0 {
		t.Fatalf("rank %d: no replay ran anything", r.number)
	}
	return pairs
}

// carried pairs each collective that names a launch with that kernel's work.
func (r tracedRank) carried(t *testing.T) (pairs []ranWork) {
	t.Helper()
	kernels := r.kernelsByLaunch(t)
	for _, e := range r.events.of("collective") {
		if k, ok := kernels[e.Launch]; ok {
			pairs = append(pairs, ranWork{e, k.work})
		}
	}
	return pairs
}
