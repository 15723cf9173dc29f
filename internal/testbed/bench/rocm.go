//go:build linux

package main

import (
	"fmt"
	"strconv"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

func (s suite) traceOn(machine *rocm.Machine, pid int) trace {
	return startTrace(machine.Gtrace(s.gtrace, "-p", strconv.Itoa(pid)))
}

func (s suite) dispatch() {
	c := s.compareOnROCm(rocm.DispatchLoop, "an HSA dispatch")
	s.overFloor(c, 2)
	c = s.compareOnROCm(rocm.LaunchLoop, "hipLaunchKernel")
	s.overFloor(c, 2)
}

func (s suite) compareOnROCm(loop testbed.Loop, name string) comparison {
	const calls = 20_000
	version := must(rocm.Install(rocm.DefaultVersion))
	machine := must(rocm.NewMachine(rocm.MachineOptions{}))
	defer machine.Close()
	bench := must(version.StartBench())
	defer bench.Close()
	untraced := fastest(bench, loop, calls, rounds)

	tracer := s.traceOn(machine, bench.PID)
	defer tracer.remove()
	c := compare(bench, loop, calls, untraced)
	check(tracer.Stop())
	// A probe that records nothing would be cheap.
	got := s.tally(tracer.capture())
	if got.kernels != calls*rounds {
		s.target("kernels kept of "+name, fmt.Sprintf("%d of %d, %d records lost", got.kernels, calls*rounds, got.lost), "all", false)
	}
	s.figure("added to "+name+" in ROCm "+version.Version, "%.0f ns, in %.1f hits; untraced %.0f ns, floor %.0f ns",
		c.added, float64(got.hits)/(calls*rounds), untraced, c.floor)
	return c
}
