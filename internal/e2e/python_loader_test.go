//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/python"
	"github.com/gtrace/gtrace/internal/testbed/pytorch"
)

// A dataWait is the job's own timing of a call into a DataLoader.
type dataWait struct {
	Start, End int64
	TID        int
	Stack      []string
}

// samplingSlack is well below the jobs' waits and pauses, which take 100 ms or more. On a busy machine
// the sampler can be later than that, so the tests ask for one epoch in several that is right.
const samplingSlack = int64(25 * time.Millisecond)

// compareEpoch says how the ranges differ from an epoch's waits. It leaves out what is too short to be
// sure to be seen, and joins ranges that follow at once, as a for loop's first two calls do.
func compareEpoch(waits []dataWait, ranges []hostStall) error {
	var seen []dataWait
	for _, r := range ranges {
		switch last := len(seen) - 1; {
		case r.Kind != "range" || !r.Sampled || r.HostDuration == nil:
			return fmt.Errorf("want a sampled range, got %+v", r)
		case r.end() < waits[0].Start || r.Time > waits[len(waits)-1].End:
		case last >= 0 && r.Time-seen[last].End < samplingSlack:
			seen[last].End = r.end()
		default:
			seen = append(seen, dataWait{r.Time, r.end(), r.TID, r.Stack})
		}
	}
	isShort := func(w dataWait) bool { return w.End-w.Start < 2*samplingSlack }
	waits, seen = slices.DeleteFunc(slices.Clone(waits), isShort), slices.DeleteFunc(seen, isShort)
	near := func(a, b int64) bool { return max(a-b, b-a) < samplingSlack }
	if len(waits) == 0 || !slices.EqualFunc(waits, seen, func(w, s dataWait) bool {
		return near(w.Start, s.Start) && near(w.End, s.End) && w.TID == s.TID && (w.Stack == nil || slices.Equal(w.Stack, s.Stack))
	}) {
		return fmt.Errorf("the job waited %+v\nthe trace has %+v", waits, seen)
	}
	return nil
}

// traceEpoch runs a command of loading.py, and wants one range for each of its waits.
func traceEpoch(t *testing.T, job *python.Job, tr *trace, command string) error {
	t.Helper()
	since := time.Now().UnixNano() - samplingSlack
	var waits []dataWait
	must(t, json.Unmarshal([]byte("["+strings.Join(job.Run(command), ",")+"]"), &waits))
	ended := quietMoment()
	pollUntil(t, "the capture holds the epoch", func() bool {
		return slices.ContainsFunc(eventsSoFar(t, tr.path(captureFile)).of("process"), func(e event) bool { return e.Time+*e.HostDuration > ended })
	})
	ranges := tr.hostStalls("DataLoader", job.PID(), since)
	if len(ranges) != len(waits) {
		return fmt.Errorf("got %d ranges for %d waits: %+v", len(ranges), len(waits), ranges)
	}
	return compareEpoch(waits, ranges)
}

func TestDataLoaderRangesAreTheJobsWaitsOnEveryPython(t *testing.T) {
	const attempts = 20
	testbed.RequireRoot(t)
	python.EachVersion(t, func(t *testing.T, build python.Build) {
		job := python.Start(t, build, "loading.py")
		tr := attach(t, job.PID())
		job.Run("first_call")
		for _, command := range []string{"sleeping", "computing", "on_a_thread"} {
			err := traceEpoch(t, job, tr, command)
			for i := 1; err != nil && i < attempts; i++ {
				err = traceEpoch(t, job, tr, command)
			}
			if err != nil {
				t.Fatalf("%s: %v", command, err)
			}
		}
	})
}

func TestJobThatIsStuckInItsDataLoaderHasAnUnfinishedRange(t *testing.T) {
	testbed.RequireRoot(t)
	job := python.Start(t, python.Get(t, python.Default), "loading.py")
	tr := attach(t, job.PID())
	job.Begin("stuck")
	pollUntil(t, "the range begins", func() bool { return len(tr.hostStalls("DataLoader", job.PID(), 0)) > 0 })
	tr.stop()
	got := tr.hostStalls("DataLoader", job.PID(), 0)
	if len(got) != 1 || !got[0].Unfinished || got[0].TID != job.PID() || len(got[0].Stack) == 0 || !strings.HasPrefix(got[0].Stack[0], "stuck (") {
		t.Errorf("want one unfinished range of the main thread from stuck(), got %+v", got)
	}
}

func TestPyTorchDataLoaderRangesAreTheJobsWaits(t *testing.T) {
	dir := t.TempDir()
	job := pytorch.Start(t, pytorch.Options{
		Script: pytorch.Script("slow_loader.py"), Arguments: []string{filepath.Join(dir, "waits.json")}, Ranks: 1,
	})
	tr := attach(t, job.PID)
	must(t, job.Run())
	tr.stop()
	ranges := tr.hostStalls("DataLoader", job.RankPIDs[0], 0)
	for _, r := range ranges {
		if len(r.Stack) == 0 || !strings.HasPrefix(r.Stack[0], "epoch ("+pytorch.Script("slow_loader.py")) {
			t.Errorf("want the stack of the job's loop, got %q", r.Stack)
		}
	}
	var epochsByWorkers map[string][][]dataWait
	must(t, json.Unmarshal(contentOf(t, dir, "waits.json"), &epochsByWorkers))
	for _, workers := range []string{"0", "1"} {
		epochs := epochsByWorkers[workers]
		if !slices.ContainsFunc(epochs, func(waits []dataWait) bool { return compareEpoch(waits, ranges) == nil }) {
			t.Errorf("with %s workers: %v", workers, compareEpoch(epochs[len(epochs)-1], ranges))
		}
	}
}

func TestJobThatWasStuckInItsDataLoaderBeforeTheAttachIsFound(t *testing.T) {
	testbed.RequireRoot(t)
	job := python.Start(t, python.Get(t, python.Default), "loading.py")
	job.Begin("stuck")
	pollUntil(t, "the job has made its only call", func() bool { return len(job.Calls()) > 0 })
	tr := attach(t, job.PID())
	pollUntil(t, "the range begins", func() bool { return len(tr.hostStalls("DataLoader", job.PID(), 0)) > 0 })
	tr.stop()
	if got := tr.hostStalls("DataLoader", job.PID(), 0); len(got) != 1 || !got[0].Unfinished {
		t.Errorf("want one unfinished range, got %+v", got)
	}
}
