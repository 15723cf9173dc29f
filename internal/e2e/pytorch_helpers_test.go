//go:build linux

package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/pytorch"
)

// A torchEvent is an event with its stack, shape or collection.
type torchEvent struct {
	event
	Stack    []string
	Borrowed bool `json:"stack_borrowed"`

	Products int `json:"batch"`
	M, N, K  int
	Trans    string

	Generation, Collected, Uncollectable *int
}

// A torchRun is a job under torchrun, and what a late gtrace saw of its traced part.
type torchRun struct {
	*pytorch.Job
	trace  *trace
	events []torchEvent // in the order of their calls
}

// tracePyTorch attaches to torchrun alone, and leaves gtrace to find the ranks.
func tracePyTorch(t *testing.T, options pytorch.Options, arguments ...string) torchRun {
	t.Helper()
	testbed.RequireRoot(t)
	r := torchRun{Job: pytorch.Start(t, options)}
	r.trace = attach(t, r.PID, arguments...)
	must(t, r.Run())
	must(t, r.trace.Stop())
	must(t, r.Quit())
	jsonl, err := os.ReadFile(r.trace.path(eventsFile))
	must(t, err)
	for line := range bytes.Lines(jsonl) {
		var e torchEvent
		must(t, json.Unmarshal(line, &e))
		r.events = append(r.events, e)
	}
	slices.SortStableFunc(r.events, func(a, b torchEvent) int { return cmp.Compare(a.Time, b.Time) })
	return r
}

// eventsOf fails the test if the rank has no event of that kind.
func (r torchRun) eventsOf(t *testing.T, rank int, kind string) []torchEvent {
	t.Helper()
	found := slices.DeleteFunc(slices.Clone(r.events), func(e torchEvent) bool { return e.PID != r.RankPIDs[rank] || e.Kind != kind })
	if len(found) == 0 {
		t.Fatalf("rank %d has no %s event. The summary:\n%s", rank, kind, r.trace.Stdout())
	}
	return found
}

// eachRank runs a check as a subtest for each rank.
func (r torchRun) eachRank(t *testing.T, name string, check func(*testing.T, torchRun, int)) {
	for rank := range r.RankPIDs {
		t.Run(fmt.Sprint(name, "/rank_", rank), func(t *testing.T) { check(t, r, rank) })
	}
}

// scriptLine returns the one line of the job's script that holds code, as "file:line".
func (r torchRun) scriptLine(t *testing.T, code string) string {
	t.Helper()
	source, err := os.ReadFile(r.Options.Script)
	must(t, err)
	if n := strings.Count(string(source), code); n != 1 {
		t.Fatalf("%s has %q %d times", r.Options.Script, code, n)
	}
	before, _, _ := strings.Cut(string(source), code)
	return fmt.Sprint(r.Options.Script, ":", strings.Count(before, "\n")+1)
}

// scriptCaller returns the innermost place of a stack that is in the job's script, as "file:line".
func (r torchRun) scriptCaller(e torchEvent) string {
	for _, frame := range e.frames() {
		if frame.File == r.Options.Script {
			return fmt.Sprint(frame.File, ":", frame.Line)
		}
	}
	return ""
}

var torchFramePattern = regexp.MustCompile(`^(?:\S+\.)?(\S+) \((.+):(\d+)\)$`)

// frames returns the stack as the Flight Recorder would give it. What is no Python frame is all Name.
func (e torchEvent) frames() (frames []pytorch.Frame) {
	for _, text := range e.Stack {
		frame := pytorch.Frame{Name: text}
		if parts := torchFramePattern.FindStringSubmatch(text); parts != nil {
			frame.Name, frame.File = parts[1], parts[2]
			frame.Line, _ = strconv.Atoi(parts[3])
		}
		frames = append(frames, frame)
	}
	return frames
}
