//go:build linux

package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
)

// maxOverhead runs two like jobs in turn, of which one is traced, and then swaps them. The traced one is idle for half
// of the time, which its budget counts too.
func (s suite) maxOverhead() {
	nccl := must(testbed.InstallNCCL(testbed.DefaultNCCL))
	var jobs [2]*testbed.Bench
	for i := range jobs {
		jobs[i] = must(testbed.StartAllReduceBench(nccl))
		defer jobs[i].Close()
	}
	slowdown := func(length time.Duration, flags ...string) (mean, median float64) {
		var traced, untraced float64
		var ratios []float64
		for i, job := range jobs {
			tracer := s.trace(job.PID, flags...)
			defer tracer.remove()
			for began := time.Now(); time.Since(began) < length; {
				with, without := hotStep(job), hotStep(jobs[1-i])
				traced, untraced, ratios = traced+with, untraced+without, append(ratios, with/without)
			}
			check(tracer.Stop())
		}
		slices.Sort(ratios)
		return 100 * (traced/untraced - 1), 100 * (ratios[len(ratios)/2] - 1)
	}
	mean, median := slowdown(5 * time.Second)
	s.figure("slowdown of a job that launches at full speed", "%.1f%% (median step %.1f%%)", mean, median)
	mean, median = slowdown(time.Minute, "--max-overhead", "1%")
	s.figure("  with --max-overhead 1%", "%.2f%% (median step %.2f%%)", mean, median)
	ofWallTime := 100 * mean / (200 + mean)
	s.target("  as a share of wall time", fmt.Sprintf("%.2f%%", ofWallTime), "at most 1%", ofWallTime <= 1)
}

// hotStep returns the time that a job takes for 10,000 launches and 4 all-reduces, its waits included.
func hotStep(job *testbed.Bench) float64 {
	began := time.Now()
	must(job.Run(testbed.KernelLoop, 10_000))
	must(job.Run(testbed.AllReduceLoop, 4))
	return time.Since(began).Seconds()
}
