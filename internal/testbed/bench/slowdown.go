//go:build linux

package main

import (
	"fmt"

	"github.com/gtrace/gtrace/internal/testbed"
)

// slowdown times two like jobs in turn, of which one is traced. Their hosts never wait, so all that the probes
// cost is lost.
func (s suite) slowdown() {
	const sets, roundsEach, steps = 6, 20, 20
	nccl := must(testbed.InstallNCCL(testbed.DefaultNCCL))
	var all trials
	for range sets {
		func() {
			traced, untraced := must(testbed.StartAllReduceBench(nccl)), must(testbed.StartAllReduceBench(nccl))
			defer traced.Close()
			defer untraced.Close()
			tracer := s.trace(traced.PID)
			defer tracer.remove()
			all = append(all, interleave(roundsEach, timer(traced, testbed.StepLoop, steps), timer(untraced, testbed.StepLoop, steps)))
			check(tracer.Stop())
			// NCCL's kernel is the 26th.
			if got := s.tally(tracer.capture()); got.kernels != 26*steps*roundsEach {
				panic(fmt.Errorf("the capture has %d kernels", got.kernels))
			}
		}()
	}
	rate := all.estimate(func(r round) float64 { return 1e9 / r[1] })
	e := all.estimate(func(r round) float64 { return 100 * (r[0]/r[1] - 1) })
	name := fmt.Sprintf("slowdown of a host-bound job of %.0f kernels and %.0f collectives a second", 25*rate.mean, rate.mean)
	s.below(name, e.format(2, "%"), "under 1%", e, 1)
}
