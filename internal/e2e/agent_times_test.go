//go:build linux

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
)

// eachPluginNCCL runs a test on the versions that give a plugin the GPU's times.
func eachPluginNCCL(t *testing.T, test func(*testing.T, testbed.Options)) {
	testbed.EachNCCL(t, func(t *testing.T, nccl testbed.NCCL) {
		if nccl.AtLeast(27) {
			test(t, testbed.Options{Workload: testbed.Coverage, NCCL: nccl, Warmup: 1, Steps: 2, NoSelfSends: !nccl.AtLeast(32)})
		}
	})
}

func TestAgentsTimesEqualTheSimulatorsOnEveryNCCL(t *testing.T) {
	t.Parallel()
	eachPluginNCCL(t, func(t *testing.T, options testbed.Options) {
		for name, way := range map[string]wayIn{"installed": installed, "started": startedByGtrace} {
			t.Run(name, func(t *testing.T) {
				j := way(t, options)
				checkAllWork(t, j)
				if options.NCCL.AgentTimesChannels() {
					checkChannels(t, j)
					j.expectNotes(t)
				} else {
					checkKernelsOnly(t, j)
					j.expectNotes(t, "agent_channels_off")
				}
			})
		}
		t.Run("injected", func(t *testing.T) {
			j := injected(t, options)
			checkAllWork(t, j)
			checkKernelsOnly(t, j)
			j.expectNotes(t)
			must(t, j.Quit())
		})
	})
}

func TestChannelsAreTimedWithoutCUPTIOnEveryNCCL(t *testing.T) {
	t.Parallel()
	eachPluginNCCL(t, func(t *testing.T, options testbed.Options) {
		testbed.RequireRoot(t)
		options.Env = []string{"NCCL_ALLGATHERV_ENABLE=0"} // or a Broadcast is not timed
		t.Run("agent", func(t *testing.T) {
			options := options
			options.CUPTI, options.RanksPerNode, options.NonBlocking = testbed.CUPTIMissing, 1, true
			j := installed(t, options)
			if options.NCCL.AgentTimesChannels() {
				checkChannels(t, j)
				j.expectNotes(t, "cupti_missing")
				return
			}
			if timed := j.events.where(func(e event) bool { return e.Timing == "device" }); len(timed) > 0 {
				t.Errorf("nothing could time these: %+v", timed)
			}
			j.expectNotes(t, "agent_channels_off", "cupti_missing")
		})
		t.Run("another plugin", func(t *testing.T) {
			options.Plugin = testbed.TimingPlugin
			job := testbed.Start(t, options)
			tr := attach(t, job.PID)
			must(t, job.Run())
			must(t, job.Quit()) // gtrace cannot make another plugin's last reports come sooner
			j := withTruth(t, job, tr, tr.stop())
			checkChannels(t, j)
			j.expectNotes(t)
		})
	})
}

func TestAnotherPluginsTimesAreRefusedOnceABroadcastHasCostTheCountOnEveryNCCL(t *testing.T) {
	t.Parallel()
	eachPluginNCCL(t, func(t *testing.T, options testbed.Options) {
		if !options.NCCL.AtLeast(31) {
			return // it counts a Broadcast, though it does not time it
		}
		options.Plugin = testbed.TimingPlugin
		j := traceWithTruth(t, options)
		for _, c := range j.timedCalls(t) {
			if c.event.Timing == "device" {
				c.expectItsLongestChannel(t)
			}
		}
		j.expectNotes(t, "agent_channels_out_of_step")
	})
}

// These make NCCL lose count. No time may then be another work's, and the job must still end.
func TestSendsToOneselfAndGraphsGiveNoWrongTimeOnEveryNCCL(t *testing.T) {
	t.Parallel()
	eachPluginNCCL(t, func(t *testing.T, options testbed.Options) {
		for name, change := range map[string]func(*testbed.Options){
			"send to oneself":   func(o *testbed.Options) { o.NoSelfSends = false },
			"graph from before": func(o *testbed.Options) { o.Graphs = true },
			"graph from after":  func(o *testbed.Options) { o.Graphs, o.NoEarlyGraph, o.BehindGraphs = true, true, true },
		} {
			t.Run(name, func(t *testing.T) {
				options := options
				change(&options)
				j := installed(t, options)
				checkAllWork(t, j)
				checkChannelsOrKernels(t, j)
				for _, c := range j.timedCalls(t) {
					if c.event.Name == "AllReduce" && c.event.Seq == nil {
						t.Errorf("no sequence number: %+v", c.event)
					}
				}
				must(t, j.Quit())
			})
		}
	})
}

func TestReplaysOfAGraphCapturedInTheTraceAreTimedOnEveryNCCL(t *testing.T) {
	t.Parallel()
	eachPluginNCCL(t, func(t *testing.T, options testbed.Options) {
		if !options.NCCL.AgentTimesChannels() {
			return
		}
		options.Graphs, options.NoEarlyGraph, options.ReplaysOnly = true, true, true
		j := installed(t, options)
		for _, r := range j.ranks {
			runs := thoseThat(r.truth.Runs, func(run testbed.CallRun) bool { return run.Replay != nil })
			got := r.events.of("collective").where(func(e event) bool { return e.Replayed })
			if len(runs) == 0 || len(got) != len(runs) {
				t.Fatalf("rank %d replayed %d collectives, and the trace has %d", r.number, len(runs), len(got))
			}
			for i, run := range runs {
				timedCall{got[i], run}.expectItsLongestChannel(t)
				seenCall{r.number, run.Call, got[i]}.expect(t, "name and size", []any{got[i].Name, *got[i].Bytes}, []any{run.Call.Name, run.Call.Bytes})
			}
		}
		must(t, j.Quit())
	})
}

func TestAgentGivesAStrippedLibrarysCollectivesTheirNumbersOnEveryNCCL(t *testing.T) {
	t.Parallel()
	eachPluginNCCL(t, func(t *testing.T, options testbed.Options) {
		stripped, err := options.NCCL.Stripped()
		must(t, err)
		j := installed(t, testbed.Options{NCCL: stripped, DebugLog: true})
		if options.NCCL.AgentTimesChannels() {
			checkChannels(t, j)
		} else {
			checkKernelsOnly(t, j)
		}
		checkCollectives(t, j, ncclBuild{NCCL: options.NCCL})
	})
}

func TestEveryKindOfWorkIsTimedAndNamed(t *testing.T) {
	t.Parallel()
	j := installed(t, testbed.Options{Workload: testbed.CUDA, Ranks: 1, Graphs: true, CUPTI: testbed.CUPTILoaded})
	checkAllWork(t, j)
	j.expectNotes(t)
	for _, s := range j.seen(t, "graph", testbed.KindGraphLaunch) {
		s.expectNoSpan(t)
	}
	launched := j.events.of("kernel").where(func(e event) bool { return !e.Replayed })
	for _, s := range j.ranks[0].pair(t, j.ranks[0].truth.Of(testbed.KindKernel), launched) {
		if !s.call.Captured {
			s.expect(t, "name", s.event.Name, strings.Replace(s.call.Name, hostileName, hostileNameInJSON, 1))
		}
	}
}

func TestAgentBacksOffFromCUPTIAndSaysWhy(t *testing.T) {
	t.Parallel()
	for note, options := range map[string]testbed.Options{
		"cupti_other_client": {CUPTI: testbed.CUPTITaken},
		"cupti_version":      {CUPTIVersion: 990000},
	} {
		t.Run(note, func(t *testing.T) {
			j := installed(t, options)
			checkChannels(t, j)
			j.expectNotes(t, note)
			truth, err := j.Truth(0)
			must(t, err)
			if i := slices.IndexFunc(truth.CUPTI, func(c testbed.CUPTICall) bool { return c.API != "cuptiSubscribe" }); i >= 0 {
				t.Errorf("the agent changed CUPTI's state: %+v", truth.CUPTI[i])
			}
			if timed := j.events.of("copy").where(func(e event) bool { return e.Timing != "bound" }); len(timed) > 0 {
				t.Errorf("copies without their bound: %+v", timed)
			}
		})
	}
}
