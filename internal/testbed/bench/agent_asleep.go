//go:build linux

package main

import (
	"os"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
)

// asleep compares a job that has the agent with one that has not, before and after both are traced.
func (s suite) asleep() {
	agent := s.installAgent()
	defer os.RemoveAll(agent.dir)
	for _, version := range agentNCCLs {
		s.asleepIn(must(testbed.InstallNCCL(version)), agent)
	}
}

func (s suite) asleepIn(nccl testbed.NCCL, agent installed) {
	const pairs, rounds, calls = 20, 200, 128
	var fresh, woken trials
	for range pairs {
		func() {
			plain, sleeping := startPinned(nccl), startPinned(nccl, agent.whole...)
			defer plain.Close()
			defer sleeping.Close()
			measure := func() []round {
				return interleave(rounds, timer(plain, testbed.AllReduceLoop, calls), timer(sleeping, testbed.AllReduceLoop, calls))
			}
			fresh = append(fresh, measure())
			s.traceBriefly(plain, timed{})
			s.traceBriefly(sleeping, timed{collectives: true, kernels: true})
			time.Sleep(100 * time.Millisecond) // for NCCL's threads to go idle
			woken = append(woken, measure())
		}()
	}

	s.figure("ncclAllReduce in NCCL "+nccl.Version+" with no agent", "%s", fresh.estimate(func(r round) float64 { return r[0] }).format(0, " ns"))
	percent := func(r round) float64 { return 100 * (r[1]/r[0] - 1) }
	s.below("  added by the agent, asleep", fresh.estimate(percent).format(2, "%"), "under 1%", fresh.estimate(percent), 1)
	s.below("  and asleep again after a trace", woken.estimate(percent).format(2, "%"), "under 1%", woken.estimate(percent), 1)
}

func (s suite) traceBriefly(bench *testbed.Bench, want timed) {
	tracer := s.trace(bench.PID)
	defer tracer.remove()
	must(bench.Run(testbed.AllReduceLoop, 128))
	must(bench.Run(testbed.KernelLoop, 128))
	check(tracer.Stop())
	want.require(tracer.capture())
}
