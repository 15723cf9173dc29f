package testbed

import (
	"testing"
	"time"
)

func assertLoopRuns(t *testing.T, bench *Bench, loop Loop, calls int64) {
	t.Helper()
	timing := must(bench.Run(loop, calls))(t)
	if timing.Calls != calls || timing.NsPerCall <= 0 {
		t.Errorf("%d calls of %s: %+v", calls, loop, timing)
	}
	t.Logf("%s: %.0f ns", loop, timing.NsPerCall)
}

func TestLaunchBenchRunsOnTheRealDriver(t *testing.T) {
	bench := must(StartLaunchBench(must(RealDriver())(t)))(t)
	defer bench.Close()
	assertLoopRuns(t, bench, EmptyLoop, 5000)
	assertLoopRuns(t, bench, LaunchLoop, 5000)

	const duration = 20 * time.Millisecond
	start := time.Now()
	if timing := must(bench.RunFor(LaunchLoop, duration))(t); timing.Calls == 0 || time.Since(start) < duration {
		t.Errorf("a loop of %v made %d calls in %v", duration, timing.Calls, time.Since(start))
	}
}

func TestAllReduceBenchNeedsNoPeer(t *testing.T) {
	EachNCCL(t, func(t *testing.T, nccl NCCL) {
		bench := must(StartAllReduceBench(nccl))(t)
		defer bench.Close()
		assertLoopRuns(t, bench, AllReduceLoop, 20_000) // 2.14's work FIFO wraps in this many
		assertLoopRuns(t, bench, KernelLoop, 100)
		assertLoopRuns(t, bench, StallLoop, 100)
	})
}
