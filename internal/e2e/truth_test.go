//go:build linux

package e2e

import (
	"fmt"
	"maps"
	"os/exec"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
)

// clockSlack allows for gtrace's way to Unix time, which is a pair of clock readings.
const clockSlack = int64(5 * time.Microsecond)

// A tracedJob holds a trace beside the job's own log of the same steps.
type tracedJob struct {
	*testbed.Job
	trace  *trace
	events events
	ranks  []tracedRank
}

type tracedRank struct {
	number int
	truth  testbed.Truth
	events events
}

func traceWithTruth(t *testing.T, options testbed.Options, arguments ...string) tracedJob {
	t.Helper()
	job, tr, all := traceSteps(t, options, arguments...)
	return withTruth(t, job, tr, all)
}

func withTruth(t *testing.T, job *testbed.Job, tr *trace, all events) tracedJob {
	t.Helper()
	if lost := all.of("lost"); len(lost) > 0 {
		t.Fatalf("the trace is incomplete: %s", lost[0].Message)
	}
	traced := tracedJob{Job: job, trace: tr, events: all}
	for rank, pid := range job.RankPIDs {
		truth, err := job.TruthAfterGate(rank)
		must(t, err)
		traced.ranks = append(traced.ranks, tracedRank{rank, truth, all.from(pid)})
	}
	return traced
}

// export converts the job's capture, and returns the new file's path.
func (j tracedJob) export(t *testing.T, name string) string {
	t.Helper()
	outputOf(t, exec.Command(gtrace, "export", j.trace.path(captureFile), "-o", j.trace.path(name)))
	return j.trace.path(name)
}

func outputOf(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	r := run(t, command)
	if r.status != 0 {
		t.Fatalf("%s: %s", command, r)
	}
	return r.stdout
}

// A seenCall is a call in the job's log, and the event that gtrace made of it.
type seenCall struct {
	rank  int
	call  testbed.Call
	event event
}

func (s seenCall) String() string {
	return fmt.Sprintf("rank %d, step %d, %s %q %s", s.rank, s.call.Step, s.call.API, s.call.Name, s.call.Comm)
}

// expect compares one field. A pointer stands for its value, and nil for a field that is absent.
func (s seenCall) expect(t *testing.T, field string, got, want any) {
	t.Helper()
	if got, want := fieldText(got), fieldText(want); got != want {
		t.Errorf("%s: %s is %q, want %q", s, field, got, want)
	}
}

func fieldText(field any) string {
	value := reflect.Indirect(reflect.ValueOf(field))
	if !value.IsValid() {
		return ""
	}
	return fmt.Sprint(value)
}

// onlyIf is the value of a field that is absent unless it can be known.
func onlyIf(known bool, value any) any {
	if !known {
		return nil
	}
	return value
}

func isWithinCall(at int64, call testbed.Call) bool {
	return call.Before-clockSlack <= at && (call.After == 0 || at <= call.After+clockSlack)
}

// pair ends the test unless there are calls, and each has one event, on its thread and within it.
func (r tracedRank) pair(t *testing.T, calls []testbed.Call, all events) (pairs []seenCall) {
	t.Helper()
	if len(calls) == 0 || len(calls) != len(all) {
		t.Fatalf("rank %d made %d such calls, and the trace has %d", r.number, len(calls), len(all))
	}
	byThread := groupedBy(all, func(e event) int { return e.TID })
	for _, call := range calls {
		s, left := seenCall{rank: r.number, call: call}, byThread[call.TID]
		if len(left) == 0 {
			t.Fatalf("%s has no event on thread %d", s, call.TID)
		}
		s.event, byThread[call.TID] = left[0], left[1:]
		if !isWithinCall(s.event.Time, call) {
			t.Fatalf("%s ran from %d to %d, and its event %s is at %d", s, call.Before, call.After, s.event.Name, s.event.Time)
		}
		pairs = append(pairs, s)
	}
	return pairs
}

// seen pairs all ranks' calls of some kinds with their events of one kind.
func (j tracedJob) seen(t *testing.T, kind string, callKinds ...testbed.Kind) (pairs []seenCall) {
	t.Helper()
	for _, r := range j.ranks {
		pairs = append(pairs, r.pair(t, r.truth.Of(callKinds...), r.events.of(kind))...)
	}
	return pairs
}

// expectEndWithin checks that the event's host duration ends during a call.
func (s seenCall) expectEndWithin(t *testing.T, last testbed.Call) {
	t.Helper()
	if e := s.event; e.HostDuration == nil || e.Unfinished || !isWithinCall(e.Time+*e.HostDuration, last) {
		t.Errorf("%s: it lasts %q ns from %d (unfinished: %t), want an end from %d to %d",
			s, fieldText(e.HostDuration), e.Time, e.Unfinished, last.Before, last.After)
	}
}

// loggedStream returns the documented name of a call's stream.
func loggedStream(call testbed.Call) string {
	switch handle := call.DeviceStream(); handle {
	case testbed.LegacyStream:
		return "default"
	case testbed.PerThreadStream:
		return fmt.Sprint("per-thread ", call.TID)
	default:
		return fmt.Sprintf("%#x", handle)
	}
}

func (r tracedRank) noteCodes() (codes []string) {
	for _, note := range r.events.of("note") {
		codes = append(codes, note.Name)
	}
	return codes
}

func groupedBy[T any, K comparable](all []T, key func(T) K) map[K][]T {
	groups := map[K][]T{}
	for _, item := range all {
		groups[key(item)] = append(groups[key(item)], item)
	}
	return groups
}

func distinctOf[T any](all []T, key func(T) string) []string {
	return slices.Sorted(maps.Keys(groupedBy(all, key)))
}

func thoseThat[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}

// awaitCall waits until a rank has logged a call that matches.
func awaitCall(t *testing.T, job *testbed.Job, rank int, matches func(testbed.Call) bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		truth, err := job.Truth(rank)
		must(t, err)
		if slices.ContainsFunc(truth.Calls, matches) {
			return
		}
	}
	t.Fatalf("rank %d never made the call:\n%s", rank, job.Output())
}
