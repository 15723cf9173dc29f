//go:build linux

package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
	"github.com/gtrace/gtrace/internal/testbed/vm"
)

func TestDriverTracepointsOnARealKernel(t *testing.T) {
	t.Parallel()
	out := runTracepointGuest(t)
	text := func(name string) string { return string(contentOf(t, out, name)) }

	t.Run("check says which there are", func(t *testing.T) {
		wantPhrases(t, text("check.without"), "amdgpu is not loaded")
		wantPhrases(t, text("check.with"), "8 of amdkfd and 3 of amdgpu")
	})
	t.Run("no mount is left behind", func(t *testing.T) {
		if diff := gocmp.Diff(text("mounts.before"), text("mounts.after")); diff != "" {
			t.Error(diff)
		}
	})
	t.Run("hits that give a pid equal the module's log, or are counted as lost", func(t *testing.T) {
		c := readTracepointCase(t, out, "pid")
		flood := c.logged[len(c.logged)-1]
		c.logged = c.logged[:len(c.logged)-1]
		kept, lost := uint64(len(c.traced)-len(c.logged)), uint64(0)
		for _, e := range c.all.of("lost") {
			if e.Count != nil {
				lost += *e.Count
			}
		}
		if kept+lost != flood.Count || int64(kept) <= 0 || lost == 0 {
			t.Fatalf("of a flood of %d, %d were kept and %d lost", flood.Count, int64(kept), lost)
		}
		// One of these lay across the ring's end.
		for page, e := range c.traced[len(c.logged):] {
			if e.Address != fmt.Sprintf("%#x", page*4096) || e.Bytes != 4096 {
				t.Fatalf("hit %d of the flood is %+v", page, e)
			}
		}
		c.traced = c.traced[:len(c.logged)]
		c.compare(t)
	})
	t.Run("in a pid namespace they do so too, with a note", func(t *testing.T) {
		c := readTracepointCase(t, out, "namespace")
		c.compare(t)
		if len(c.all.where(func(e event) bool { return e.Name == "tracepoints_in_namespace" })) != 1 {
			t.Errorf("the notes are %+v", c.all.of("note"))
		}
	})
	t.Run("hits that give a pasid equal the module's log", func(t *testing.T) {
		readTracepointCase(t, out, "pasid").compare(t)
	})
}

func runTracepointGuest(t *testing.T) (out string) {
	t.Helper()
	kernel, err := vm.DebianKernel(vm.Linux61)
	if errors.Is(err, vm.ErrNoKernel) {
		testbed.Skip(t, err.Error())
	}
	must(t, err)
	modules, err := vm.BuildModules(testbed.Testdata("tracepoints", "module"))
	must(t, err)
	debian, err := rocm.Install("5.2.3")
	must(t, err)
	job, err := rocm.Build(rocm.Program{Name: "tracepoint-job", Sources: []string{"tracepoints/job.c"}})
	must(t, err)
	guest := vm.Guest{
		Kernel: kernel,
		Files:  append(modules, gtrace, job, debian.HSA),
		Script: contentOf(t, testbed.Testdata("tracepoints", "guest.sh")),
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	out = t.TempDir()
	must(t, guest.Run(ctx, out))
	return out
}

// driverWork holds what the module's log and gtrace's events must agree on.
type driverWork struct {
	Name, Outcome, Address, From, To, Message string
	PID, TID                                  int
	Bytes                                     uint64
	Unfinished                                bool
}

type loggedWork struct {
	driverWork
	// Began and Ended hold the times before and after a tracepoint fired.
	Began, Ended [2]int64
	Count        uint64
}

type tracedWork struct {
	driverWork
	Kind, Tracepoint, Timing string
	Time                     int64 `json:"ts_ns"`
	Duration                 int64 `json:"duration_ns"`
}

// A tracepointCase has the traced job's part of the log, and all of gtrace's kfd events.
type tracepointCase struct {
	all    events
	logged []loggedWork
	traced []tracedWork
}

func readTracepointCase(t *testing.T, out, name string) tracepointCase {
	t.Helper()
	pid, err := strconv.Atoi(string(bytes.TrimSpace(contentOf(t, out, name+".pid"))))
	must(t, err)
	jsonl := contentOf(t, out, name+".jsonl")
	c := tracepointCase{all: parseEvents(t, jsonl)}
	strangers := 0
	for line := range bytes.Lines(contentOf(t, out, name+".truth")) {
		var w loggedWork
		if must(t, json.Unmarshal(line, &w)); w.PID == pid {
			w.Outcome = strings.ToLower(w.Outcome)
			c.logged = append(c.logged, w)
		} else {
			strangers++
		}
	}
	if len(c.logged) == 0 || strangers == 0 {
		t.Fatalf("the module logged %d things for the job and %d for others", len(c.logged), strangers)
	}
	for line := range bytes.Lines(jsonl) {
		var w tracedWork
		if must(t, json.Unmarshal(line, &w)); w.Kind == "kfd" {
			c.traced = append(c.traced, w)
		}
	}
	slices.SortStableFunc(c.logged, func(a, b loggedWork) int { return cmp.Compare(a.Began[0], b.Began[0]) })
	slices.SortStableFunc(c.traced, func(a, b tracedWork) int { return cmp.Compare(a.Time, b.Time) })
	return c
}

func (c tracepointCase) compare(t *testing.T) {
	t.Helper()
	var want, got []driverWork
	for _, w := range c.logged {
		want = append(want, w.driverWork)
	}
	for _, w := range c.traced {
		got = append(got, w.driverWork)
	}
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Fatalf("-logged +traced:\n%s", diff)
	}
	// An emulated machine is slow to read the two clocks that give Unix time.
	const clockError = int64(time.Millisecond)
	for i, e := range c.traced {
		logged := c.logged[i]
		right := e.Time >= logged.Began[0]-clockError && e.Time <= logged.Began[1]+clockError && strings.HasPrefix(e.Tracepoint, "amd")
		if logged.Ended[0] == 0 {
			right = right && e.Timing == ""
		} else {
			right = right && e.Timing == "observed" && e.Duration >= logged.Ended[0]-logged.Began[1] && e.Duration <= logged.Ended[1]-logged.Began[0]
		}
		if !right {
			t.Errorf("traced %+v\nlogged %+v", e, logged)
		}
	}
}
