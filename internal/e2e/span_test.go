//go:build linux

package e2e

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
)

// offBy returns how far each end of the event's span lies after the true one.
func (w ranWork) offBy() (start, end int64) {
	return *w.event.Start - w.work.Start, *w.event.Start + *w.event.Duration - w.work.End
}

func (s seenCall) expectNoSpan(t *testing.T) {
	t.Helper()
	s.expect(t, "timing", s.event.Timing, nil)
	s.expect(t, "start_ns", s.event.Start, nil)
	s.expect(t, "duration_ns", s.event.Duration, nil)
}

// probeSlack allows for the time from a call's line in the log to its probe.
const probeSlack = int64(50 * time.Microsecond)

// wasOvertaken reports the one documented case in which a bound may end too early: a launch took
// over a millisecond, and meanwhile another thread began a call that waits for its stream.
func (r tracedRank) wasOvertaken(e event) bool {
	for _, launch := range r.truth.Calls {
		if launch.TID != e.TID || !isWithinCall(e.Time, launch) {
			continue
		}
		for _, wait := range r.truth.Of(testbed.KindWait, testbed.KindEventRecord, testbed.KindQuery, testbed.KindCopy) {
			covers := wait.DeviceStream() == launch.DeviceStream() || wait.Kind == testbed.KindWait && !strings.Contains(wait.API, "Stream")
			if covers && wait.TID != launch.TID && wait.Before < launch.After && wait.Before > e.Time+int64(time.Millisecond)-probeSlack {
				return true
			}
		}
	}
	return false
}

// checkSpansHoldTheTruth relies on the job waiting for all its kernels.
func checkSpansHoldTheTruth(t *testing.T, j tracedJob) {
	for _, r := range j.ranks {
		all := slices.Concat(r.ran(t, testbed.KindKernel), r.ran(t, testbed.KindCopy), r.replayed(t), r.carried(t))
		if len(all) == 0 {
			t.Fatalf("rank %d ran nothing", r.number)
		}
		for _, w := range all {
			e := w.event
			what := fmt.Sprintf("rank %d, step %d, %s %q on %s", r.number, w.work.Step, e.Kind, e.Name, e.Stream)
			if e.Start == nil || e.Duration == nil {
				if e.Kind != "copy" || j.Options.Workload != testbed.Coverage { // NCCL need not wait for its own
					t.Errorf("%s has no span", what)
				}
				continue
			}
			start, end := w.offBy()
			switch {
			case e.Timing == "bound" && e.Error == nil && start <= clockSlack && (end >= -clockSlack || r.wasOvertaken(e)):
			case e.Timing == "observed" && e.Error != nil && max(start, -start, end, -end) <= *e.Error+clockSlack:
			default:
				t.Errorf("%s: its %s span starts %d ns and ends %d ns after the true one, with error_ns %q; it reached its stream %d ns after the call",
					what, e.Timing, start, end, fieldText(e.Error), w.work.Submit-e.Time)
			}
		}
	}
}

// knownDoneAt returns, for each collective of Train, when the first call returned that proved it
// done. Streams and events stand for the number of collectives that come before them.
func knownDoneAt(calls []testbed.Call) (times []int64) {
	streams, recorded := map[uint64]int{}, map[uint64]int{}
	for _, call := range calls {
		done := 0
		switch stream := call.DeviceStream(); {
		case call.Kind == testbed.KindCollective:
			times = append(times, math.MaxInt64)
			streams[stream] = len(times)
		case call.Kind == testbed.KindEventRecord:
			recorded[call.Event] = streams[stream]
		case call.Kind == testbed.KindStreamWait:
			streams[stream] = max(streams[stream], recorded[call.Event])
		case call.Kind == testbed.KindQuery && call.Result == 0:
			done = recorded[call.Event]
		case call.Kind == testbed.KindWait:
			done = streams[stream]
		}
		for i := range done {
			times[i] = min(times[i], call.After)
		}
	}
	return times
}

func TestAllReducesThatTheHostNeverWaitsForAreBoundedOnEveryNCCL(t *testing.T) {
	testbed.EachNCCL(t, func(t *testing.T, nccl testbed.NCCL) {
		// With slow collectives, the watchdog's queries bound some before the step's wait does.
		j := traceWithTruth(t, testbed.Options{NCCL: nccl, Warmup: 1, Steps: 4, CollectiveTime: 15 * time.Millisecond})
		checkSpansHoldTheTruth(t, j)
		checkKernelLinks(t, j, ncclBuild{NCCL: nccl})
		for _, r := range j.ranks {
			doneAt := knownDoneAt(r.truth.Calls)
			for i, s := range r.pair(t, r.truth.Of(testbed.KindCollective), r.events.of("collective")) {
				if s.event.Timing != "bound" {
					t.Fatalf("%s has timing %q, want bound", s, s.event.Timing)
				}
				if late := *s.event.Start + *s.event.Duration - doneAt[i]; late > clockSlack {
					t.Errorf("%s: its bound ends %d ns after the job knew that it was done", s, late)
				}
			}
		}
	})
}

func TestSpansOverTheNetworkAreObservedWithinTheirErrorOnEveryNCCL(t *testing.T) {
	testbed.EachNCCL(t, func(t *testing.T, nccl testbed.NCCL) {
		if !nccl.AtLeast(22) {
			return // the simulator has no network for it
		}
		for name, options := range map[string]testbed.Options{
			"one_communicator":  {Steps: 6, RanksPerNode: 1},
			"two_communicators": {Workload: testbed.Coverage, Ranks: 3, Steps: 4, RanksPerNode: 2},
		} {
			t.Run(name, func(t *testing.T) {
				options.NCCL, options.Warmup = nccl, 1
				j := traceWithTruth(t, options)
				checkCollectives(t, j, ncclBuild{NCCL: nccl})
				checkKernelLinks(t, j, ncclBuild{NCCL: nccl})
				checkMatches(t, j, ncclBuild{NCCL: nccl})
				checkSpansHoldTheTruth(t, j)
				checkObservedSpans(t, j, nccl.AtLeast(26))
			})
		}
	})
}

func checkObservedSpans(t *testing.T, j tracedJob, observable bool) {
	var all []ranWork
	for _, r := range j.ranks {
		all = append(all, r.carried(t)...)
	}
	isObserved := func(w ranWork) bool { return w.event.Timing == "observed" }
	var trueErrors, statedErrors []time.Duration
	for _, w := range thoseThat(all, isObserved) {
		if !observable || w.work.NetworkSlices == 0 {
			t.Errorf("step %d, %s on %s is observed, though no network thread can have reported it", w.work.Step, w.event.Name, w.work.Comm)
		}
		start, end := w.offBy()
		trueErrors = append(trueErrors, time.Duration(max(start, -start, end, -end)))
		statedErrors = append(statedErrors, time.Duration(*w.event.Error))
	}
	if !observable {
		return
	}
	// A wait may return before a starved network thread reports, so not every span is observed.
	overNetwork := thoseThat(all, func(w ranWork) bool { return w.work.HasCollectives && w.work.NetworkSlices > 0 })
	for comm, work := range groupedBy(overNetwork, func(w ranWork) string { return w.work.Comm }) {
		if (comm == "world" || comm == "second") && !slices.ContainsFunc(work, isObserved) {
			t.Errorf("none of the %d collectives of %s is observed", len(work), comm)
		}
	}
	n := len(trueErrors)
	if n == 0 || n < len(overNetwork)/2 {
		t.Fatalf("%d of %d collectives over the network are observed", n, len(overNetwork))
	}
	slices.Sort(trueErrors)
	slices.Sort(statedErrors)
	t.Logf("%d of %d observed; true error: median %v, worst %v; error_ns: median %v, worst %v",
		n, len(overNetwork), trueErrors[n/2], trueErrors[n-1], statedErrors[n/2], statedErrors[n-1])
}

const stuckRank, stuckStep = 1, 2

// traceStuckJob ends the trace once the other ranks are blocked in the stuck step.
func traceStuckJob(t *testing.T) tracedJob {
	t.Helper()
	testbed.RequireRoot(t)
	job := testbed.Start(t, testbed.Options{Ranks: 3, Warmup: 1, Stuck: map[int]int{stuckRank: stuckStep}})
	tr := attach(t, job.PID)
	must(t, job.Go())
	for rank, pid := range job.RankPIDs {
		awaitCall(t, job, rank, func(call testbed.Call) bool {
			if rank == stuckRank {
				return call.Kind == testbed.KindWait && call.Step == stuckStep-1 && call.After != 0
			}
			return call.Kind == testbed.KindWait && call.Step == stuckStep
		})
		// A call is logged before it is made.
		awaitCall(t, job, rank, func(testbed.Call) bool {
			stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
			return err == nil && bytes.Contains(stat, []byte(") S "))
		})
	}
	return withTruth(t, job, tr, tr.stop())
}

func TestAStuckRankLeavesTheOthersWorkWithoutAnEnd(t *testing.T) {
	j := traceStuckJob(t)
	var blocked []int
	for _, s := range j.seen(t, "wait", testbed.KindWait) {
		if s.call.Step < stuckStep {
			s.expectEndWithin(t, s.call)
			continue
		}
		blocked = append(blocked, s.rank)
		s.expect(t, "unfinished", s.event.Unfinished, true)
		process := j.ranks[s.rank].events.of("process")[0]
		s.expect(t, "host_duration_ns", s.event.HostDuration, process.Time+*process.HostDuration-s.event.Time)
	}
	if !slices.Equal(blocked, []int{0, 2}) {
		t.Errorf("ranks %v are blocked, want all but %d", blocked, stuckRank)
	}
	checkCollectives(t, j, ncclBuild{NCCL: j.Options.NCCL})
	checkMatches(t, j, ncclBuild{NCCL: j.Options.NCCL})
	for _, s := range j.collectives(t) {
		if s.call.Step < stuckStep {
			s.expect(t, "timing", s.event.Timing, "bound")
		} else {
			s.expectNoSpan(t)
		}
	}
}
