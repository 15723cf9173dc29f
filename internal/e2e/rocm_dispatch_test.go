//go:build linux

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

// isHIPsOwn reports whether HIP launched the kernel for a copy or a fill.
func isHIPsOwn(e event) bool { return strings.HasPrefix(e.Name, "__amd_rocclr_") }

// checkHIPLaunches requires one kernel for each launch, on the launch's thread and stream.
func checkHIPLaunches(t *testing.T, launches []rocm.Call, kernels events) {
	t.Helper()
	m := &mismatches{t: t}
	for _, c := range pairCalls(t, launches, kernels.where(func(e event) bool { return !isHIPsOwn(e) })) {
		e, call := c.event, c.call
		if e.Name != call.Name || e.Grid != call.Grid || e.Block != call.Block || e.Stream != hexOf(call.Stream) || e.Captured != call.Captured {
			m.add("%s, %v by %v on %#x, became %q, %v by %v on %q (captured: %t)",
				c, call.Grid, call.Block, call.Stream, e.Name, e.Grid, e.Block, e.Stream, e.Captured)
		}
	}
}

func TestLateAttachSeesEachPacketOfEveryROCm(t *testing.T) {
	t.Parallel()
	rocm.Each(t, func(t *testing.T, version rocm.ROCm) {
		r := traceROCm(t, rocm.Options{ROCm: version})
		pairs := r.packets(t)
		checkHIPLaunches(t, r.truth.Of(testbed.KindKernel), r.events.of("kernel"))
		checkPacketSpans(t, pairs)
		for what, has := range map[string]func(rocm.Packet) bool{
			"a barrier":      func(p rocm.Packet) bool { return p.Type != rocm.Kernel },
			"scratch":        func(p rocm.Packet) bool { return p.Scratch > 0 },
			"LDS":            func(p rocm.Packet) bool { return p.LDS > 0 },
			"the second GPU": func(p rocm.Packet) bool { return p.GPU == 1 },
		} {
			if !slices.ContainsFunc(r.truth.Packets, has) {
				t.Errorf("the job has no packet with %s", what)
			}
		}
		must(t, r.Quit())
	})
}

func TestEightThreadsKeepTheirKernelsAndStreamsOnEveryROCm(t *testing.T) {
	t.Parallel()
	rocm.Each(t, func(t *testing.T, version rocm.ROCm) {
		for _, workload := range []rocm.Workload{rocm.Threads, rocm.SharedStream} {
			t.Run(string(workload), func(t *testing.T) {
				r := traceROCm(t, rocm.Options{ROCm: version, Workload: workload})
				checkPacketSpans(t, r.packets(t))
				checkHIPLaunches(t, r.truth.Of(testbed.KindKernel), r.events.of("kernel"))
			})
		}
	})
}

func TestBurstOfAHundredThousandIsWholeOnEveryROCm(t *testing.T) {
	t.Parallel()
	rocm.Each(t, func(t *testing.T, version rocm.ROCm) {
		const launches = 100_000
		r := traceROCm(t, rocm.Options{ROCm: version, Workload: rocm.Burst, Launches: launches})
		checkPacketSpans(t, r.packets(t))
		if kernels := len(r.events.of("kernel")); kernels != launches {
			t.Errorf("%d kernels", kernels)
		}
		checkHIPLaunches(t, r.truth.Of(testbed.KindKernel), r.events.of("kernel"))
	})
}

// The job rings once for a batch, with its first or last index, backwards, and after the packet has run.
func TestPacketsAreFoundHoweverTheDoorbellIsRungOnEveryROCm(t *testing.T) {
	t.Parallel()
	rocm.Each(t, func(t *testing.T, version rocm.ROCm) {
		r := traceROCm(t, rocm.Options{ROCm: version, Workload: rocm.Packets, Steps: 2})
		checkPacketSpans(t, r.packets(t))
		names := distinctOf(r.events.of("barrier"), func(e event) string { return e.Name })
		if names = slices.DeleteFunc(names, func(name string) bool { return name == "barrier" }); !slices.Equal(names, []string{"barrier_and", "barrier_or"}) {
			t.Errorf("the barriers are %q", names)
		}
		for _, e := range r.events.of("kernel", "barrier") {
			if e.TID != r.PID || e.Stream != "" {
				t.Fatalf("a job of one thread and no HIP has %+v", e)
			}
		}
	})
}

func TestQueuesThatComeAndGoAtOneAddressKeepTheirGPUsOnEveryROCm(t *testing.T) {
	t.Parallel()
	rocm.Each(t, func(t *testing.T, version rocm.ROCm) {
		r := traceROCm(t, rocm.Options{ROCm: version, Workload: rocm.ShortQueues, Steps: 2})
		r.packets(t)
	})
}

func TestThirtyTwoBusyQueuesAreKeptApart(t *testing.T) {
	t.Parallel()
	checkPacketSpans(t, traceROCm(t, rocm.Options{Workload: rocm.BusyQueues, Launches: 100}).packets(t))
}

func TestGraphReplaysShowTheirKernelsOnEveryROCm(t *testing.T) {
	t.Parallel()
	rocm.Each(t, func(t *testing.T, version rocm.ROCm) {
		r := traceROCm(t, rocm.Options{ROCm: version, Workload: rocm.Graphs, Steps: 2})
		checkPacketSpans(t, r.packets(t))
		m := &mismatches{t: t}

		captured := r.events.of("kernel").where(func(e event) bool { return e.Captured })
		checkHIPLaunches(t, r.truth.Of(testbed.KindKernel), captured)
		for _, e := range captured {
			if e.Timing != "" || e.Packet != nil {
				m.add("a captured launch did not run, and has %+v", e)
			}
		}

		ran := r.events.of("kernel").where(func(e event) bool { return !e.Captured && !isHIPsOwn(e) })
		for i, c := range pairCalls(t, r.truth.Of(testbed.KindGraphLaunch), r.events.of("graph")) {
			// The job replays by turns the graph from before the attach and a new one.
			size := []int{40, 5}[i%2]
			m.expect(c, "stream", c.event.Stream, hexOf(c.call.Stream))
			m.expect(c, "count", c.event.Count, size)
			m.expect(c, "contents_unknown", c.event.ContentsUnknown, false)
			if len(ran) < size {
				t.Fatalf("%s has %d kernels", c, len(ran))
			}
			for _, e := range ran[:size] {
				m.expect(c, "a kernel's stream", e.Stream, hexOf(c.call.Stream))
				m.expect(c, "a kernel's being within the call", isDuring(e.Time, c.call), true)
			}
			ran = ran[size:]
		}
	})
}

func TestGPUsKeepTheirAddressesWhenTheJobReordersThem(t *testing.T) {
	t.Parallel()
	traceROCm(t, rocm.Options{Steps: 1, Env: []string{"ROCR_VISIBLE_DEVICES=1,0"}}).packets(t)
}

func TestRingInVRAMIsRead(t *testing.T) {
	t.Parallel()
	checkPacketSpans(t, traceROCm(t, rocm.Options{Steps: 1, Env: []string{"HSA_ALLOCATE_QUEUE_DEV_MEM=1"}}).packets(t))
}
