//go:build linux

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
)

// gtrace is the path of the binary under test. Any user can run it.
var gtrace string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "gtrace-e2e-")
	if err == nil {
		err = os.Chmod(dir, 0o755)
	}
	if err == nil {
		gtrace, err = testbed.BuildGtrace(dir)
	}
	defer os.RemoveAll(dir)
	if err != nil {
		panic(err)
	}
	m.Run()
	if err := testbed.CheckRaces(dir); err != nil {
		panic(err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// An event is one line of JSON Lines, read by the documented names. A pointer is nil if its field
// is absent.
type event struct {
	Kind, Name, Host, Thread, GPU, Stream string
	Timing, Direction, Address            string
	Comm, DType, Op, Algo, Proto          string
	Kernel, Match, Message, Cure, Unit    string

	PID, TID             int
	Rank, NRanks, NNodes *int
	Device, Peer, Root   *int
	Channels             *int
	Seq, Count, Bytes    *uint64
	Status               *int64
	Value                *float64
	Launch, Group        uint64
	Grid, Block          [3]uint32
	Unfinished, Captured bool
	Replayed             bool

	Time            int64   `json:"ts_ns"`
	WorldRank       *int    `json:"world_rank"`
	HostDuration    *int64  `json:"host_duration_ns"`
	Start           *int64  `json:"start_ns"`
	Duration        *int64  `json:"duration_ns"`
	Error           *int64  `json:"error_ns"`
	Batch           uint64  `json:"span_batch"`
	NamedBy         string  `json:"named_by"`
	CommName        string  `json:"comm_name"`
	CommHandle      string  `json:"comm_handle"`
	MatchInferred   bool    `json:"match_inferred"`
	ContentsUnknown bool    `json:"contents_unknown"`
	ProbeHits       *uint64 `json:"probe_hits"`

	From, To      string
	Queue, Packet *uint64
	WorkItems     [3]uint32 `json:"work_items"`
	Scratch       *uint64   `json:"scratch_bytes"`
	LDS           *uint64   `json:"lds_bytes"`
	CodeObject    string    `json:"code_object"`
}

type events []event

func parseEvents(t *testing.T, jsonl []byte) (all events) {
	t.Helper()
	for line := range bytes.Lines(jsonl) {
		var e event
		if err := json.Unmarshal(line, &e); err != nil {
			t.Fatalf("%v in %s", err, line)
		}
		all = append(all, e)
	}
	slices.SortStableFunc(all, func(a, b event) int { return int(a.Time - b.Time) })
	return all
}

func (all events) where(keep func(event) bool) events {
	return slices.DeleteFunc(slices.Clone(all), func(e event) bool { return !keep(e) })
}

func (all events) of(kinds ...string) events {
	return all.where(func(e event) bool { return slices.Contains(kinds, e.Kind) })
}

func (all events) from(pid int) events {
	return all.where(func(e event) bool { return e.PID == pid })
}

// A trace is a gtrace that writes a capture and JSON Lines into a folder of its own.
type trace struct {
	*testbed.Tracer
	t   *testing.T
	dir string
}

const captureFile, eventsFile = "trace.gtrace", "trace.jsonl"

// startTrace returns once gtrace has said that it is tracing.
func startTrace(t *testing.T, arguments ...string) *trace {
	t.Helper()
	testbed.RequireRoot(t)
	command := exec.Command(gtrace, slices.Concat([]string{"-o", captureFile, "-o", eventsFile}, arguments)...)
	command.Dir = t.TempDir()
	tracer, err := testbed.StartTracer(command)
	must(t, err)
	t.Cleanup(tracer.Kill)
	return &trace{tracer, t, command.Dir}
}

func attach(t *testing.T, pid int, arguments ...string) *trace {
	t.Helper()
	return startTrace(t, slices.Concat([]string{"-p", strconv.Itoa(pid)}, arguments)...)
}

func (tr *trace) path(name string) string { return filepath.Join(tr.dir, name) }

// stop ends the trace as Ctrl-C does, and returns its events in the order of their calls.
func (tr *trace) stop() events {
	tr.t.Helper()
	must(tr.t, tr.Stop())
	return tr.events()
}

func (tr *trace) events() events {
	tr.t.Helper()
	jsonl, err := os.ReadFile(tr.path(eventsFile))
	must(tr.t, err)
	return parseEvents(tr.t, jsonl)
}

// traceSteps attaches to a job that has warmed up, and traces its steps. The job is left waiting
// to Quit.
func traceSteps(t *testing.T, options testbed.Options, arguments ...string) (*testbed.Job, *trace, events) {
	t.Helper()
	testbed.RequireRoot(t)
	job := testbed.Start(t, options)
	tr := attach(t, job.PID, arguments...)
	must(t, job.Run())
	return job, tr, tr.stop()
}

// A result is how a command ended.
type result struct {
	stdout, stderr string
	status         int
}

func (r result) String() string {
	return fmt.Sprintf("status %d\nstdout:\n%s\nstderr:\n%s", r.status, r.stdout, r.stderr)
}

func run(t *testing.T, command *exec.Cmd) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil {
		t.Fatal(err)
	}
	return result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}
