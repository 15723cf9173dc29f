//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/gtrace/gtrace/internal/testbed"
)

const (
	rounds     = 30
	floorCalls = 30_000
)

// fastest returns the time per call of the best of some batches.
func fastest(bench *testbed.Bench, loop testbed.Loop, calls int64, batches int) float64 {
	best := math.Inf(1)
	for range batches {
		best = min(best, must(bench.Run(loop, calls)).NsPerCall)
	}
	return best
}

// A comparison holds what a tracer adds to a call, and the floor, in nanoseconds.
type comparison struct {
	// Of the best batches.
	added, floor float64
	// medianRatio is that of the rounds, in each of which the two are measured side by side.
	medianRatio float64
}

// compare alternates a traced loop with the floor, so that the machine's moods affect both alike.
func compare(bench *testbed.Bench, loop testbed.Loop, calls int64, untraced float64) comparison {
	empty := fastest(bench, testbed.EmptyLoop, floorCalls, 3)
	defer attachEmpty(bench.PID, bench.Program, testbed.EmptySymbol).Close()
	c := comparison{added: math.Inf(1), floor: math.Inf(1)}
	var ratios []float64
	for range rounds {
		floor, added := fastest(bench, testbed.EmptyLoop, floorCalls, 1)-empty, fastest(bench, loop, calls, 1)-untraced
		c.floor, c.added, ratios = min(c.floor, floor), min(c.added, added), append(ratios, added/floor)
	}
	slices.Sort(ratios)
	c.medianRatio = ratios[rounds/2]
	return c
}

func (s suite) overFloor(c comparison, limit float64) {
	ratio := c.added / c.floor
	s.target("  over the floor", fmt.Sprintf("%.2fx (median round %.2fx)", ratio, c.medianRatio), fmt.Sprintf("at most %gx", limit), ratio <= limit)
}

func (s suite) launch() {
	const calls = 30_000
	driver := must(testbed.RealDriver())
	bench := must(testbed.StartLaunchBench(driver))
	defer bench.Close()
	untraced := fastest(bench, testbed.LaunchLoop, calls, rounds)

	tracer := s.trace(bench.PID)
	defer tracer.remove()
	c := compare(bench, testbed.LaunchLoop, calls, untraced)
	check(tracer.Stop())

	defer startBpftrace(bench, driver, untraced)()
	bpftrace := fastest(bench, testbed.LaunchLoop, calls/10, rounds) - untraced

	s.figure("floor: an empty uprobe on a push", "%.0f ns", c.floor)
	s.figure("added to cuLaunchKernel in NVIDIA's driver", "%.0f ns; by bpftrace, %.0f ns", c.added, bpftrace)
	s.overFloor(c, 1.5)
	s.target("  over bpftrace", fmt.Sprintf("%.3fx", c.added/bpftrace), "at most 0.1x", c.added <= bpftrace/10)
}

func (s suite) collective() {
	for _, version := range []string{"2.14.3", testbed.DefaultNCCL, "2.32.3"} {
		s.allReduce(must(testbed.InstallNCCL(version)))
	}
}

func (s suite) allReduce(nccl testbed.NCCL) {
	const calls = 2048
	bench := must(testbed.StartAllReduceBench(nccl))
	defer bench.Close()
	untraced := fastest(bench, testbed.AllReduceLoop, calls, rounds)
	tracer := s.trace(bench.PID)
	defer tracer.remove()
	c := compare(bench, testbed.AllReduceLoop, calls, untraced)
	check(tracer.Stop())
	hits := float64(s.tally(tracer.capture()).hits) / (calls * rounds)
	s.figure("added to ncclAllReduce in NCCL "+nccl.Version, "%.0f ns, in %.1f hits", c.added, hits)
	s.overFloor(c, 12)
	if nccl.Version != testbed.DefaultNCCL {
		return
	}

	// Each of these starts with a push.
	for _, symbol := range []string{"ncclAllReduce", "_Z16ncclLaunchKernelP8ncclCommP14ncclKernelPlan"} {
		defer attachEmpty(bench.PID, nccl.Path, symbol).Close()
	}
	for _, symbol := range []string{"cuLaunchKernelEx", "cuEventRecord", "cuStreamWaitEvent"} {
		defer attachEmpty(bench.PID, filepath.Join(must(testbed.Simulator()), "libcuda.so.1"), symbol).Close()
	}
	c = compare(bench, testbed.AllReduceLoop, calls, untraced)
	s.figure("  empty programs in the same places", "%.2fx (median round %.2fx)", c.added/c.floor, c.medianRatio)
}

// A tally is what a capture says of itself.
type tally struct{ kernels, lost, hits uint64 }

func (s suite) tally(capture string) (t tally) {
	var report struct {
		Kernels []struct{ Calls uint64 }
		Ranks   []struct {
			Hits uint64 `json:"probe_hits"`
		}
		Lost uint64 `json:"lost_records"`
	}
	check(json.Unmarshal(must(exec.Command(s.gtrace, "report", "--json", capture).Output()), &report))
	for _, kernel := range report.Kernels {
		t.kernels += kernel.Calls
	}
	for _, rank := range report.Ranks {
		t.hits += rank.Hits
	}
	t.lost = report.Lost
	return t
}
