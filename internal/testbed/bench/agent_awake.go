//go:build linux

package main

import (
	"fmt"
	"os"

	"github.com/gtrace/gtrace/internal/testbed"
)

// The places in a round. Each is a process of its own, but for the two that make up the floor.
const (
	untraced = iota
	// idlePlugin is untraced too, since gtrace would probe the plugin.
	idlePlugin
	probesOnly
	agentPlugin
	wholeAgent
	emptyCall
	probedEmptyCall
)

type variant struct {
	variables []string
	traced    bool
	times     timed
}

func (s suite) awake() {
	const sets = 5
	agent := s.installAgent()
	defer os.RemoveAll(agent.dir)
	idle := []string{"NCCL_PROFILER_PLUGIN=" + must(testbed.IdlePlugin())}
	variants := []variant{
		untraced:    {},
		idlePlugin:  {variables: idle},
		probesOnly:  {traced: true},
		agentPlugin: {variables: agent.pluginOnly, traced: true},
		wholeAgent:  {agent.whole, true, timed{collectives: true, kernels: true}},
	}
	for _, version := range agentNCCLs {
		nccl := must(testbed.InstallNCCL(version))
		variants[agentPlugin].times.collectives = nccl.AgentTimesChannels()
		var collectives, kernels trials
		for range sets {
			c, k := s.measureVariants(nccl, variants)
			collectives, kernels = append(collectives, c), append(kernels, k)
		}
		s.printAwake("ncclAllReduce in NCCL "+version, collectives)
		if nccl.AgentTimesChannels() {
			s.printParts(collectives)
		}
		if version == testbed.DefaultNCCL {
			s.printKernel(kernels)
		}
	}
}

func (s suite) measureVariants(nccl testbed.NCCL, variants []variant) (collectives, kernels []round) {
	const rounds, calls, emptyCalls = 40, 256, 4096
	var benches []*testbed.Bench
	for _, v := range variants {
		bench := startPinned(nccl, v.variables...)
		defer bench.Close()
		benches = append(benches, bench)
	}
	defer attachEmpty(benches[untraced].PID, benches[untraced].Program, testbed.EmptySymbol).Close()
	tracers := map[int]trace{}
	for place, v := range variants {
		if v.traced {
			tracers[place] = s.trace(benches[place].PID)
			defer tracers[place].remove()
		}
	}
	measure := func(loop testbed.Loop) []round {
		var timers []func() float64
		for _, bench := range benches {
			timers = append(timers, timer(bench, loop, calls))
		}
		return interleave(rounds, append(timers,
			timer(benches[idlePlugin], testbed.EmptyLoop, emptyCalls), timer(benches[untraced], testbed.EmptyLoop, emptyCalls))...)
	}
	collectives, kernels = measure(testbed.AllReduceLoop), measure(testbed.KernelLoop)
	for place, tracer := range tracers {
		check(tracer.Stop())
		variants[place].times.require(tracer.capture())
	}
	return collectives, kernels
}

func (r round) floor() float64 { return r[probedEmptyCall] - r[emptyCall] }

// ncclsOwn is what NCCL does for any plugin that asks for kernel times.
func (r round) ncclsOwn() float64 { return r[idlePlugin] - r[untraced] }

func (r round) agentAwake() float64 { return r[wholeAgent] - r[probesOnly] }

// inFloors returns a cost as a multiple of the floor of its own round, and words it.
func (t trials) inFloors(cost func(round) float64) (estimate, string) {
	floors := t.estimate(func(r round) float64 { return cost(r) / r.floor() })
	return floors, fmt.Sprintf("%s floors (%.0f ns)", floors.format(1, ""), t.estimate(cost).mean)
}

func (s suite) cost(name string, t trials, cost func(round) float64) {
	_, text := t.inFloors(cost)
	s.figure(name, "%s", text)
}

func (s suite) printAwake(call string, t trials) {
	s.cost("probes on "+call, t, func(r round) float64 { return r[probesOnly] - r[untraced] })
	floors, text := t.inFloors(round.agentAwake)
	s.below("  the agent awake, on top of them", text, "at most 3 floors", floors, 3)
}

// The stand-in's own work is in this part, and says nothing about what NVIDIA's CUPTI costs.
const cuptiPart = "    its CUPTI part, with the stand-in's cost and not CUPTI's"

func (s suite) printParts(t trials) {
	s.cost("    NCCL's own work for any plugin", t, round.ncclsOwn)
	s.cost("    the agent's plugin part", t, func(r round) float64 { return r[agentPlugin] - r[probesOnly] - r.ncclsOwn() })
	s.cost(cuptiPart, t, func(r round) float64 { return r[wholeAgent] - r[agentPlugin] })
}

func (s suite) printKernel(t trials) {
	s.printAwake("cuLaunchKernel in the simulated driver", t)
	s.cost(cuptiPart, t, func(r round) float64 { return r[wholeAgent] - r[agentPlugin] })
}
