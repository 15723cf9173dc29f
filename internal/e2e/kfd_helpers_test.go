//go:build linux

package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

// A kfdEvent has the documented fields of the driver's events.
type kfdEvent struct {
	Kind, Name, GPU, From, To, Address, Trigger, Access, Outcome, Timing, Message string

	PID, TID     int
	Bytes, Count uint64
	Error, Value int64
	Unfinished   bool
	StartUnseen  bool  `json:"start_unseen"`
	Start        int64 `json:"start_ns"`
	Duration     int64 `json:"duration_ns"`
	Boottime     int64 `json:"boottime_ns"`
}

// kfdEventsIn returns an input's events of one kind, in the order of the driver's times.
func kfdEventsIn(t *testing.T, input, kind string) (all []kfdEvent) {
	t.Helper()
	for line := range bytes.Lines([]byte(kfdExport(t, input, "jsonl"))) {
		var e kfdEvent
		must(t, json.Unmarshal(line, &e))
		if e.Kind == kind {
			all = append(all, e)
		}
	}
	slices.SortStableFunc(all, func(a, b kfdEvent) int { return cmp.Compare(a.Boottime, b.Boottime) })
	return all
}

func kfdExport(t *testing.T, input, format string) string {
	t.Helper()
	return runWell(t, gtraceIn("", "export", input, "-o", format+"=-")).stdout
}

func kfdAttach(t *testing.T, machine *rocm.Machine, pid int, arguments ...string) *trace {
	t.Helper()
	command := machine.Gtrace(gtrace, append([]string{"-p", strconv.Itoa(pid), "-o", captureFile, "-o", eventsFile}, arguments...)...)
	command.Dir = t.TempDir()
	return startTraceWith(t, command)
}

// kfdIdleJob returns a traced job that makes no call, so that the test can speak for the driver.
func kfdIdleJob(t *testing.T, options rocm.MachineOptions, arguments ...string) (*rocm.Machine, *rocm.Job, *trace) {
	t.Helper()
	testbed.RequireRoot(t)
	machine := rocm.StartMachine(t, options)
	job := rocm.Start(t, rocm.Options{})
	return machine, job, kfdAttach(t, machine, job.PID, arguments...)
}
