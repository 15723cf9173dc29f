package testbed

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// loggedChannels returns what NCCL should tell a plugin.
func loggedChannels(truth Truth, nccl NCCL) (lines []string) {
	for _, run := range truth.Runs {
		for _, task := range run.Tasks {
			name := map[TaskType]string{TaskCollective: run.Call.Name, TaskSend: "Send", TaskReceive: "Recv"}[task.Type]
			toItself := task.Type != TaskCollective && task.Peer == run.Call.Rank
			if toItself && !nccl.AtLeast(32) || name == "Broadcast" && nccl.AtLeast(29) && !nccl.AtLeast(32) {
				continue // NCCL leaves these out
			}
			for _, c := range task.Channels {
				lines = append(lines, fmt.Sprint(c.TimerStart, c.TimerStop, " ", name, " ", task.Peer, c.ID))
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func reportedChannels(t *testing.T, job *Job, rank int) (lines []string) {
	t.Helper()
	for _, r := range must(job.PluginReports(rank))(t) {
		lines = append(lines, fmt.Sprint(r.TimerStart, r.TimerStop, " ", r.Func, " ", r.Peer, r.Channel))
	}
	slices.Sort(lines)
	return lines
}

func TestAPluginIsToldTheLoggedTimesOnEveryNCCL(t *testing.T) {
	EachNCCL(t, func(t *testing.T, nccl NCCL) {
		if !nccl.AtLeast(27) {
			return // its kernels keep no times
		}
		// Before 2.32, NCCL's host code loses count of the kernels' works at a send to oneself, and
		// when eager calls mix with replays.
		options := Options{Workload: Coverage, NCCL: nccl, Plugin: TimingPlugin, Warmup: 1, Steps: 2,
			Graphs: true, NoEarlyGraph: true, ReplaysOnly: true, NoSelfSends: true}
		if nccl.AtLeast(32) {
			options.NoEarlyGraph, options.ReplaysOnly, options.NoSelfSends, options.BehindGraphs = false, false, false, true
			options.Env = []string{"NCCL_ALLGATHERV_ENABLE=0"} // or it loses count at a Broadcast
		}
		for name, ranksPerNode := range map[string]int{"one_node": 0, "network": 1} {
			t.Run(name, func(t *testing.T) {
				options.RanksPerNode = ranksPerNode
				job, ranks := finished(t, options)
				for rank, truth := range ranks {
					assertEachCallRan(t, truth)
					assertChannelsDiffer(t, truth)
					if diff := cmp.Diff(loggedChannels(truth, nccl), reportedChannels(t, job, rank)); diff != "" {
						t.Errorf("rank %d (-logged +reported):\n%s", rank, diff)
					}
				}
			})
		}
	})
}

func TestKernelsLeaveNoTimesUnlessAPluginAsks(t *testing.T) {
	job, ranks := finished(t, Options{Plugin: UntimedPlugin, Warmup: 1, Steps: 1})
	assertEachCallRan(t, ranks[0])
	profiled := slices.ContainsFunc(ranks[0].Runs, func(run CallRun) bool { return run.Tasks[0].Profiled() })
	if reports := reportedChannels(t, job, 0); profiled || len(reports) > 0 {
		t.Errorf("profiled = %v, with the reports %v", profiled, reports)
	}
}

// assertEachCallRan checks that the join left no call and no task over.
func assertEachCallRan(t *testing.T, truth Truth) {
	t.Helper()
	ran, unjoined := map[int64]bool{}, 0
	for _, kernel := range truth.Device {
		unjoined += len(kernel.Tasks)
	}
	for _, run := range truth.Runs {
		ran[run.Call.Before] = true
		unjoined -= len(run.Tasks)
		if launch := run.Replay; launch != nil && (run.Kernel.Submit < launch.Before || run.Kernel.Submit > launch.After) {
			t.Errorf("a %s was joined to another replay", run.Call.Name)
		}
		if run.Replay == nil && run.Kernel.Step != run.Call.Step {
			t.Errorf("a %s of step %d was joined to a kernel of step %d", run.Call.Name, run.Call.Step, run.Kernel.Step)
		}
	}
	for _, call := range truth.Of(KindCollective) {
		if !ran[call.Before] && call.Count > 0 && call.NRanks > 1 {
			t.Errorf("%s of %d in step %d has no run", call.API, call.Count, call.Step)
		}
	}
	if unjoined != 0 || len(truth.Runs) == 0 {
		t.Errorf("%d tasks belong to none of the %d runs", unjoined, len(truth.Runs))
	}
}

func assertChannelsDiffer(t *testing.T, truth Truth) {
	t.Helper()
	longest := map[int]bool{}
	for _, run := range truth.Runs {
		channels, top := run.Tasks[0].Channels, run.Longest()
		for _, c := range channels {
			if c.Start < run.Kernel.Start || c.End <= c.Start || c.End > run.Kernel.End {
				t.Errorf("channel %+v lies outside its kernel, %d to %d", c, run.Kernel.Start, run.Kernel.End)
			}
			// In a group, a task may follow another on one channel and wait for the peers on the next.
			if len(run.Tasks) == 1 && run.Call.Group == 0 && c != top && top.Duration()-c.Duration() < 4*time.Microsecond {
				t.Errorf("two channels of a %s took %v and %v", run.Call.Name, c.Duration(), top.Duration())
			}
		}
		if len(channels) > 1 {
			longest[top.ID] = true
		}
	}
	if len(longest) < 2 {
		t.Errorf("the longest channel is always one of %v", longest)
	}
}
