//go:build linux

package e2e

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
)

const (
	durationSlack = int64(2 * time.Microsecond)
	// A channel is placed by how soon the host heard of it, and the ranks here share few cores.
	placementSlack = int64(500 * time.Millisecond)
)

// A wayIn traces the steps of a job that has the agent.
type wayIn func(*testing.T, testbed.Options) tracedJob

func installed(t *testing.T, options testbed.Options) tracedJob {
	t.Helper()
	options.Env = append(options.Env, agentSettings(t)...)
	return traceWithTruth(t, options)
}

func injected(t *testing.T, options testbed.Options) tracedJob {
	t.Helper()
	return traceWithTruth(t, options, "--inject")
}

func startedByGtrace(t *testing.T, options testbed.Options) tracedJob {
	t.Helper()
	testbed.RequireRoot(t)
	tr := &trace{t: t, dir: t.TempDir()}
	must(t, os.Chmod(tr.dir, 0o755))
	options.Prefix = []string{gtrace, "--inject", "-o", tr.path(captureFile), "-o", tr.path(eventsFile), "--"}
	job := testbed.Start(t, options)
	began := time.Now().UnixNano()
	must(t, job.Run())
	ended := time.Now().UnixNano()
	must(t, job.Quit())
	return withTruth(t, job, tr, tr.events().where(func(e event) bool { return e.Kind == "note" || began < e.Time && e.Time < ended }))
}

func expectDeviceSpan(t *testing.T, e event, start, duration, startSlack int64) {
	t.Helper()
	if e.Timing != "device" {
		t.Errorf("pid %d: %s %s at %d has timing %q", e.PID, e.Kind, e.Name, e.Time, e.Timing)
	} else if abs(*e.Duration-duration) > durationSlack || *e.Start > start+startSlack || *e.Start < start-clockSlack || *e.Start < e.Time {
		t.Errorf("pid %d: %s %s, called at %d, runs from %d for %d ns; want from %d for %d",
			e.PID, e.Kind, e.Name, e.Time, *e.Start, *e.Duration, start, duration)
	}
}

func abs(n int64) int64 { return max(n, -n) }

// checkAllWork compares every kernel, copy and memset that ran, in graphs too, with its event.
func checkAllWork(t *testing.T, j tracedJob) {
	t.Helper()
	for _, r := range j.ranks {
		ran := slices.SortedFunc(slices.Values(r.truth.Device), func(a, b testbed.DeviceWork) int { return cmp.Compare(a.Start, b.Start) })
		got := r.events.of("kernel", "copy", "memset").where(func(e event) bool { return !e.Captured })
		if untimed := got.where(func(e event) bool { return e.Timing != "device" }); len(untimed) > 0 || len(ran) == 0 || len(got) != len(ran) {
			t.Fatalf("rank %d ran %d, and the trace has %d, of which these are not timed: %+v", r.number, len(ran), len(got), untimed)
		}
		slices.SortFunc(got, func(a, b event) int { return cmp.Compare(*a.Start, *b.Start) })
		for i, work := range ran {
			e := got[i]
			expectDeviceSpan(t, e, work.Start, work.End-work.Start, clockSlack)
			if e.Kind != string(work.Kind) || e.Grid != work.Grid || *cmp.Or(e.Bytes, new(uint64)) != work.Bytes || e.Replayed != work.Replayed ||
				e.TID == 0 || e.Time > work.Submit+clockSlack || e.GPU == "" || e.Kind == "kernel" && e.NamedBy != "cupti" {
				t.Errorf("rank %d ran %+v, and the trace has %+v", r.number, work, e)
			}
		}
	}
}

// A timedCall is an eager collective's event, and its run in the simulator.
type timedCall struct {
	event event
	run   testbed.CallRun
}

func (j tracedJob) timedCalls(t *testing.T) (calls []timedCall) {
	t.Helper()
	var called []seenCall
	for _, r := range j.ranks {
		made := r.events.of("collective").where(func(e event) bool { return !e.Replayed })
		called = append(called, r.pair(t, r.truth.Of(testbed.KindCollective), made)...)
	}
	seen := groupedBy(called, func(s seenCall) [2]int64 { return [2]int64{int64(s.call.TID), s.call.Before} })
	for _, r := range j.ranks {
		for _, run := range r.truth.Runs {
			if run.Replay == nil {
				calls = append(calls, timedCall{seen[[2]int64{int64(run.Call.TID), run.Call.Before}][0].event, run})
			}
		}
	}
	if len(calls) == 0 {
		t.Fatal("no collective ran")
	}
	return calls
}

func (c timedCall) expectItsLongestChannel(t *testing.T) {
	t.Helper()
	longest := c.run.Longest()
	// The parts of an all-to-all that share a channel are one batch, or follow one another.
	for _, other := range c.run.Channels() {
		for _, later := range c.run.Channels() {
			if other.ID == later.ID && later.TimerStop > other.TimerStart && time.Duration(later.TimerStop-other.TimerStart) > longest.Duration() {
				longest, longest.TimerStop = other, later.TimerStop
			}
		}
	}
	expectDeviceSpan(t, c.event, longest.Start, int64(longest.Duration()), placementSlack)
}

func (c timedCall) hasNoTimeOfItsOwn() bool {
	return c.event.Timing != "device" || abs(*c.event.Duration-(c.run.Kernel.End-c.run.Kernel.Start)) <= durationSlack
}

func (c timedCall) expectItsKernel(t *testing.T) {
	t.Helper()
	expectDeviceSpan(t, c.event, c.run.Kernel.Start, c.run.Kernel.End-c.run.Kernel.Start, clockSlack)
}

// checkChannels expects each collective's own time, and its kernel's where NCCL did not have the GPU take one.
func checkChannels(t *testing.T, j tracedJob) {
	t.Helper()
	seen := map[int]bool{}
	for _, c := range j.timedCalls(t) {
		// In a job that has made sends, the timers come on only with the first launch.
		isFirst := !seen[c.event.PID]
		seen[c.event.PID] = true
		switch {
		// NCCL does not report the last work of a communicator that is destroyed at once.
		case (c.run.Call.Comm == "late" || strings.HasPrefix(c.run.Call.Comm, "split")) && c.hasNoTimeOfItsOwn():
		case c.run.Tasks[0].Profiled():
			c.expectItsLongestChannel(t)
		case isFirst && c.event.Timing != "device": // CUPTI is off too
		case isFirst || c.event.Name == "Broadcast":
			c.expectItsKernel(t)
		default:
			t.Errorf("NCCL was not asked to time %+v", c.run.Call)
		}
	}
}

// checkKernelsOnly expects each collective to have its kernel's time, and NCCL not to have been asked for any.
func checkKernelsOnly(t *testing.T, j tracedJob) {
	t.Helper()
	for _, c := range j.timedCalls(t) {
		if c.expectItsKernel(t); c.run.Tasks[0].Profiled() {
			t.Errorf("NCCL was asked to time %+v", c.run.Call)
		}
	}
}

// checkChannelsOrKernels expects one of the two true times, and a note that says why some are kernels'.
func checkChannelsOrKernels(t *testing.T, j tracedJob) {
	t.Helper()
	for _, c := range j.timedCalls(t) {
		if c.hasNoTimeOfItsOwn() {
			c.expectItsKernel(t)
		} else {
			c.expectItsLongestChannel(t)
		}
	}
	for _, r := range j.ranks {
		if codes := r.noteCodes(); !slices.Contains(codes, "agent_channels_off") && !slices.Contains(codes, "agent_channels_out_of_step") {
			t.Errorf("rank %d has the notes %q", r.number, codes)
		}
	}
}

func (j tracedJob) expectNotes(t *testing.T, want ...string) {
	t.Helper()
	for _, r := range j.ranks {
		if got := r.noteCodes(); !slices.Equal(got, want) {
			t.Errorf("rank %d has the notes %q, want %q", r.number, got, want)
		}
	}
}
