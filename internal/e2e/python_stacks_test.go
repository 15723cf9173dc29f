//go:build linux

package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/capture"
	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/python"
)

// stackedCalls returns the launches, copies and waits of a trace that has ended, in the order of their calls.
func (tr *trace) stackedCalls() []python.Call {
	tr.t.Helper()
	jsonl, err := os.ReadFile(tr.path(eventsFile))
	must(tr.t, err)
	type timed struct {
		python.Call
		Time int64 `json:"ts_ns"`
	}
	var all []timed
	for line := range bytes.Lines(jsonl) {
		var call timed
		must(tr.t, json.Unmarshal(line, &call))
		if slices.Contains([]string{"kernel", "copy", "wait"}, call.Kind) {
			all = append(all, call)
		}
	}
	slices.SortStableFunc(all, func(a, b timed) int { return int(a.Time - b.Time) })
	calls := make([]python.Call, len(all))
	for i := range all {
		calls[i] = all[i].Call
	}
	return calls
}

// traceCommands attaches to stacks.py, and traces some of its commands.
func traceCommands(t *testing.T, build python.Build, commands ...string) (*python.Job, *trace) {
	t.Helper()
	testbed.RequireRoot(t)
	job := python.Start(t, build, "stacks.py")
	tr := attach(t, job.PID())
	for _, command := range commands {
		job.Run(command)
	}
	must(t, tr.Stop())
	return job, tr
}

// compareStacks compares calls thread by thread, since threads log theirs in any order.
func compareStacks(t *testing.T, want, got []python.Call) {
	t.Helper()
	if len(want) == 0 || len(got) != len(want) {
		t.Fatalf("%d calls; the job made %d", len(got), len(want))
	}
	byThread := func(a, b python.Call) int { return a.TID - b.TID }
	slices.SortStableFunc(want, byThread)
	slices.SortStableFunc(got, byThread)
	for i := range want {
		if diff := cmp.Diff(want[i], got[i]); diff != "" {
			t.Fatalf("call %d of %d (-interpreter +gtrace):\n%s", i, len(want), diff)
		}
	}
}

func TestStacksEqualTheInterpretersOwnOnEveryPython(t *testing.T) {
	t.Parallel()
	python.Each(t, func(t *testing.T, build python.Build) {
		job, tr := traceCommands(t, build,
			"step", "old_thread", "new_threads", "generators", "coroutines", "through_c", "collections", "recurse 100", "odd_names")
		compareStacks(t, job.Calls(), tr.stackedCalls())
	})
}

func TestBlockedCallsStackEqualsPySpysOnEveryPython(t *testing.T) {
	t.Parallel()
	testbed.RequireRoot(t)
	python.EachVersion(t, func(t *testing.T, build python.Build) {
		job := python.Start(t, build, "stacks.py")
		tr := attach(t, job.PID())
		job.Begin("blocked")
		var spied []string
		for deadline := time.Now().Add(time.Minute); len(job.Calls()) == 0 || len(spied) == 0 || !strings.HasPrefix(spied[0], "wait ("); {
			stacks, err := python.Spy(job.PID())
			must(t, err)
			if spied = stacks[job.PID()]; time.Now().After(deadline) {
				t.Fatalf("the job did not block; it is at %q", spied)
			}
		}
		job.Release()
		must(t, tr.Stop())
		compareStacks(t, []python.Call{{Kind: "wait", PID: job.PID(), TID: job.PID(), Stack: spied}}, tr.stackedCalls())
	})
}

func TestDeepStackKeepsItsInnermostFramesAndSaysSoOnEveryPython(t *testing.T) {
	t.Parallel()
	const kept = 128
	python.EachVersion(t, func(t *testing.T, build python.Build) {
		// The depths straddle the limit, and then the ends of the interpreter's 16 kB chunks.
		job, tr := traceCommands(t, build, "depths 120 330", "recurse 3000", "layers 115 130")
		want := job.Calls()
		for i, call := range want {
			if len(call.Stack) > kept {
				want[i].Stack = slices.Concat(call.Stack[:kept], []string{"(truncated)"})
			}
		}
		compareStacks(t, want, tr.stackedCalls())
	})
}

func TestHostileFrameStaysTextInTheSummary(t *testing.T) {
	t.Parallel()
	_, tr := traceCommands(t, python.Get(t, python.Default), "hostile_wait")
	if said := tr.Stdout() + tr.Stderr(); !strings.Contains(said, "cleared") || strings.ContainsAny(said, "\x1b\r\a") {
		t.Errorf("gtrace said %q", said)
	}
}

func TestReusedCodeAddressesGetTheirNewNamesOnEveryPython(t *testing.T) {
	t.Parallel()
	testbed.RequireRoot(t)
	python.EachVersion(t, func(t *testing.T, build python.Build) {
		const functions = 6
		job := python.Start(t, build, "stacks.py")
		tr := attach(t, job.PID())
		var addresses int
		_, err := fmt.Sscanf(job.Run(fmt.Sprint("reused_code ", functions, " 150"))[0], "addresses %d", &addresses)
		if err != nil || addresses == functions {
			t.Fatalf("the job reused no address (%v)", err)
		}
		must(t, tr.Stop())
		compareStacks(t, job.Calls(), tr.stackedCalls())
	})
}

// Frames are named a moment after the call, by when this code is gone and other code is in its place.
func TestCodeThatIsFreedAtOnceLeavesOtherFramesRight(t *testing.T) {
	t.Parallel()
	job, tr := traceCommands(t, python.Get(t, python.Default), "reused_code 2000 0")
	want, got := job.Calls(), tr.stackedCalls()
	const freed = 1 // its place in the stack
	for _, call := range slices.Concat(want, got) {
		if len(call.Stack) > freed {
			call.Stack[freed] = ""
		}
	}
	compareStacks(t, want, got)
}

func TestForkedChildHasStacksOnEveryPython(t *testing.T) {
	t.Parallel()
	python.EachVersion(t, func(t *testing.T, build python.Build) {
		job, tr := traceCommands(t, build, "fork 400", "fork_from_thread 400")
		compareStacks(t, job.Calls(), tr.stackedCalls())
	})
}

func TestCommandThatGtraceStartsHasStacksOnEveryPython(t *testing.T) {
	t.Parallel()
	python.EachVersion(t, func(t *testing.T, build python.Build) {
		command, calls := python.Prepare(t, build, "once.py")
		tr := startTrace(t, append([]string{"--"}, command...)...)
		must(t, tr.Wait())
		compareStacks(t, calls(), tr.stackedCalls())
	})
}

func TestStacksNoneGivesNoStacks(t *testing.T) {
	t.Parallel()
	testbed.RequireRoot(t)
	job := python.Start(t, python.Get(t, python.Default), "stacks.py")
	tr := attach(t, job.PID(), "--stacks", "none")
	job.Run("step")
	must(t, tr.Stop())
	want := job.Calls()
	for i := range want {
		want[i].Stack = nil
	}
	compareStacks(t, want, tr.stackedCalls())
}

func TestUnknownInterpreterGetsANoteAndNoFramesBesideEveryPython(t *testing.T) {
	t.Parallel()
	for _, name := range python.ChosenUnknown() {
		t.Run(name, func(t *testing.T) {
			job, tr := traceCommands(t, python.Get(t, name), "step")
			calls := tr.stackedCalls()
			if len(calls) != len(job.Calls()) {
				t.Errorf("%d calls; the job made %d", len(calls), len(job.Calls()))
			}
			for _, call := range calls {
				if len(call.Stack) > 1 || strings.Contains(fmt.Sprint(call.Stack), ".py:") {
					t.Errorf("a %s has the stack %q", call.Kind, call.Stack)
				}
			}
			version := "CPython " + strings.TrimSuffix(name, "t")
			notes := tr.events().where(func(e event) bool { return strings.Contains(e.Message, version) && e.Cure != "" })
			if len(notes) != 1 || !strings.Contains(tr.Stdout()+tr.Stderr(), version) {
				t.Errorf("%d notes name %s; gtrace said:\n%s%s", len(notes), version, tr.Stderr(), tr.Stdout())
			}
		})
	}
}

func TestJobWithoutPythonGetsItsNativeCaller(t *testing.T) {
	t.Parallel()
	job, tr, _ := traceSteps(t, testbed.Options{Workload: testbed.CUDA, Ranks: 1})
	truth, err := job.TruthAfterGate(0)
	must(t, err)
	callers := map[string]bool{}
	for _, call := range tr.stackedCalls() {
		if len(call.Stack) != 1 {
			t.Fatalf("a %s has the stack %q", call.Kind, call.Stack)
		}
		callers[strings.TrimSuffix(call.Stack[0], " (train)")] = true
	}
	logged := slices.DeleteFunc(truth.Of(testbed.KindKernel), func(call testbed.Call) bool { return call.Caller == "" })
	if len(logged) == 0 {
		t.Fatal("the job logged no caller")
	}
	for _, call := range logged {
		if !callers[call.Caller] {
			t.Fatalf("no call is from %s; the callers are %v", call.Caller, callers)
		}
	}
}

func TestRecurringStackIsStoredOnce(t *testing.T) {
	t.Parallel()
	const calls, shallow, deep = 3000, 1, 100
	// Compression would hide repeats, so it is the records that are measured.
	size := func(depth int) int {
		_, tr := traceCommands(t, python.Get(t, python.Default), fmt.Sprint("recurse ", depth, " ", calls))
		if stacked := tr.stackedCalls(); len(stacked) != calls || len(stacked[calls-1].Stack) < depth {
			t.Fatalf("%d calls, or too few frames", len(stacked))
		}
		return recordBytes(t, tr.path(captureFile))
	}
	// Each segment restates the stack, so some growth is right; a byte for each frame of each call is not.
	if small, large := size(shallow), size(deep); large-small > calls*deep/2 {
		t.Errorf("%d launches take %d bytes at depth %d, and %d at depth %d", calls, small, shallow, large, deep)
	}
}

func recordBytes(t *testing.T, path string) (size int) {
	t.Helper()
	file, err := os.ReadFile(path)
	must(t, err)
	reader, err := capture.NewReader(bytes.NewReader(file))
	must(t, err)
	for {
		records, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return size
		}
		must(t, err)
		size += len(records)
	}
}
