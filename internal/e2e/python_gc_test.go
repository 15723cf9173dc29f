//go:build linux

package e2e

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/python"
)

// A hostStall is a gc or a DataLoader range.
type hostStall struct {
	event
	Generation, Collected, Uncollectable *int
	Sampled                              bool
	Stack                                []string
}

func (s hostStall) end() int64 { return s.Time + *s.HostDuration }

// hostStalls returns those of one name that a process has begun since some time, as far as the capture goes.
func (tr *trace) hostStalls(name string, pid int, since int64) (stalls []hostStall) {
	tr.t.Helper()
	exported := run(tr.t, gtraceIn("", "export", tr.path(captureFile), "-o", "jsonl=-"))
	for line := range bytes.Lines([]byte(exported.stdout)) {
		var s hostStall
		must(tr.t, json.Unmarshal(line, &s))
		if s.Name == name && s.PID == pid && s.Time >= since {
			stalls = append(stalls, s)
		}
	}
	slices.SortStableFunc(stalls, func(a, b hostStall) int { return int(a.Time - b.Time) })
	return stalls
}

// pythonClockSlack is how far gtrace's Unix time may be from the job's.
const pythonClockSlack = int64(2 * time.Millisecond)

// quietMoment returns a time that no event of the job's is near.
func quietMoment() int64 {
	time.Sleep(2 * time.Duration(pythonClockSlack))
	defer time.Sleep(2 * time.Duration(pythonClockSlack))
	return time.Now().UnixNano()
}

// traceGarbage returns once the collector's probes are in, and says when that was.
func traceGarbage(t *testing.T, build python.Build) (job *python.Job, tr *trace, since int64) {
	t.Helper()
	testbed.RequireRoot(t)
	job = python.Start(t, build, "garbage.py")
	tr = attach(t, job.PID())
	pollUntil(t, "a collection is traced", func() bool {
		job.Run("first_call")
		return len(tr.hostStalls("GC", job.PID(), 0)) > 0
	})
	return job, tr, quietMoment()
}

func TestCollectionsAreThoseOfTheCallbacksOnEveryPython(t *testing.T) {
	t.Parallel()
	type collection struct {
		Generation, Collected, Uncollectable *int
		TID                                  int
		Stack                                []string
	}
	python.Each(t, func(t *testing.T, build python.Build) {
		job, tr, since := traceGarbage(t, build)
		var want, got []collection
		must(t, json.Unmarshal([]byte(job.Run("churn")[0]), &want))
		if len(want) < 20 || *want[0].Collected == 0 || *want[0].Uncollectable == 0 {
			t.Fatalf("the job has made too little garbage: %+v", want)
		}
		tr.stop()
		for _, s := range tr.hostStalls("GC", job.PID(), since) {
			got = append(got, collection{s.Generation, s.Collected, s.Uncollectable, s.TID, s.Stack})
			if s.Kind != "gc" || s.HostDuration == nil || *s.HostDuration <= 0 || s.Unfinished || s.Sampled {
				t.Errorf("want a gc that was timed, got %+v", s)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("collections (-job +trace):\n%s", diff)
		}
	})
}

func TestCollectionSpansItsFinalizersAndTheirCalls(t *testing.T) {
	t.Parallel()
	job, tr, since := traceGarbage(t, python.Get(t, python.Default))
	var times []int64
	for _, line := range job.Run("slow_finalizer") {
		at, err := strconv.ParseInt(line, 10, 64)
		must(t, err)
		times = append(times, at)
	}
	calls := tr.stop().of("kernel", "wait").where(func(e event) bool { return e.Time >= since })
	if len(calls) != 2 || calls[0].Timing != "bound" || calls[1].HostDuration == nil {
		t.Errorf("want the finalizer's launch and the wait that bounds it, got %+v", calls)
	}
	got := tr.hostStalls("GC", job.PID(), since)
	if len(got) != 1 || got[0].HostDuration == nil {
		t.Fatalf("want one collection with a duration, got %+v", got)
	}
	between := func(at int64, limits []int64) bool {
		return limits[0]-pythonClockSlack <= at && at <= limits[1]+pythonClockSlack
	}
	if !between(got[0].Time, times[:2]) || !between(got[0].end(), times[2:]) {
		t.Errorf("the collection ran from %d to %d, but the job's times are %d", got[0].Time, got[0].end(), times)
	}
}

func TestFinalizersMayCollectForkAndHangOnEveryPython(t *testing.T) {
	t.Parallel()
	python.EachVersion(t, func(t *testing.T, build python.Build) {
		job, tr, since := traceGarbage(t, build)
		job.Run("collecting_finalizer")
		if status := job.Run("forking_finalizer"); !slices.Equal(status, []string{"0"}) {
			t.Errorf("the child ended with status %s", status)
		}
		job.Begin("stuck_finalizer")
		pollUntil(t, "the third collection begins", func() bool { return len(tr.hostStalls("GC", job.PID(), since)) >= 3 })
		tr.stop()
		job.Release() // it comes out of a collection whose probes have gone

		got := tr.hostStalls("GC", job.PID(), since)
		if len(got) != 3 {
			t.Fatalf("want 3 collections, got %+v", got)
		}
		for i, generation := range []int{1, 0, 2} {
			if s := got[i]; s.Generation == nil || *s.Generation != generation || s.Unfinished != (i == 2) {
				t.Errorf("collection %d is %+v, want generation %d, and only the last unfinished", i, s, generation)
			}
		}
		if got[1].Collected == nil || got[2].Collected != nil {
			t.Errorf("want counts for the collection that forked and none for the unfinished one, got %+v", got[1:])
		}
	})
}
