//go:build linux

package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

// A rocmSetup is a job, and the machine that gtrace finds itself on.
type rocmSetup struct {
	job     rocm.Options
	machine rocm.MachineOptions
	// withoutKFD gives gtrace neither /dev/kfd nor the driver's topology, as in a container.
	withoutKFD bool
}

// gtrace returns a command that writes a capture and JSON Lines into a folder of its own.
func (s rocmSetup) gtrace(t *testing.T, arguments ...string) *exec.Cmd {
	t.Helper()
	testbed.RequireRoot(t)
	arguments = slices.Concat([]string{"-o", captureFile, "-o", eventsFile}, arguments)
	command := exec.Command(gtrace, arguments...)
	if !s.withoutKFD {
		command = rocm.StartMachine(t, s.machine).Gtrace(gtrace, arguments...)
	}
	command.Dir = t.TempDir()
	return command
}

// attach starts the job, and attaches to it once it has warmed up.
func (s rocmSetup) attach(t *testing.T, arguments ...string) (*rocm.Job, *trace) {
	t.Helper()
	testbed.RequireRoot(t)
	job := rocm.Start(t, s.job)
	return job, startTraceWith(t, s.gtrace(t, append([]string{"-p", strconv.Itoa(job.PID)}, arguments...)...))
}

// A rocmTrace holds a trace beside the emulator's and the job's log of the same steps.
type rocmTrace struct {
	*rocm.Job
	trace  *trace
	events events
	truth  rocm.Truth
}

// trace traces the job's steps. The job is left waiting to Quit.
func (s rocmSetup) trace(t *testing.T) rocmTrace {
	t.Helper()
	job, tr := s.attach(t)
	must(t, job.Run())
	return finishROCmTrace(t, job, tr)
}

// finishROCmTrace stops a trace that must have lost nothing.
func finishROCmTrace(t *testing.T, job *rocm.Job, tr *trace) rocmTrace {
	t.Helper()
	r := withROCmTruth(t, job, tr, tr.stop())
	if lost := r.events.of("lost"); len(lost) > 0 {
		t.Fatalf("the trace is incomplete: %s", lost[0].Message)
	}
	return r
}

func traceROCm(t *testing.T, options rocm.Options) rocmTrace {
	t.Helper()
	return rocmSetup{job: options}.trace(t)
}

func withROCmTruth(t *testing.T, job *rocm.Job, tr *trace, all events) rocmTrace {
	t.Helper()
	truth, err := job.TruthAfterGate()
	must(t, err)
	truth.Packets = withoutROCrsOwn(truth.Packets)
	remarks := remarksIn(all)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("gtrace remarks %.300q", remarks[:min(len(remarks), 5)])
		}
	})
	return rocmTrace{job, tr, all, truth}
}

// rocmProgram builds a job from a file in this package's testdata.
func rocmProgram(t *testing.T, version rocm.ROCm, name string) string {
	t.Helper()
	source, err := filepath.Abs(filepath.Join("testdata", name+".cc"))
	must(t, err)
	program, err := version.Build(rocm.Program{Name: name, Sources: []string{source}})
	must(t, err)
	return program
}

// withoutROCrsOwn drops the queues on which ROCr copies and flushes, which no exported function rings.
func withoutROCrsOwn(packets []rocm.Packet) []rocm.Packet {
	own := map[uint64]bool{}
	for _, p := range packets {
		own[p.Queue] = own[p.Queue] || p.Type == rocm.Vendor || p.Type == rocm.Kernel && p.Symbol == ""
	}
	return thoseThat(packets, func(p rocm.Packet) bool { return !own[p.Queue] })
}

// A mismatches ends a test after the first few, since a trace may have 100,000 alike.
type mismatches struct {
	t     *testing.T
	count int
}

func (m *mismatches) add(format string, arguments ...any) {
	const shown = 10
	m.t.Helper()
	m.t.Errorf(format, arguments...)
	if m.count++; m.count == shown {
		m.t.FailNow()
	}
}

// expect compares one field. A pointer stands for its value, and nil for a field that is absent.
func (m *mismatches) expect(of fmt.Stringer, field string, got, want any) {
	m.t.Helper()
	if got, want := fieldText(got), fieldText(want); got != want {
		m.add("%s: %s is %q, want %q", of, field, got, want)
	}
}

// A ranPacket is a packet in the emulator's log, and the event that gtrace made of it.
type ranPacket struct {
	packet rocm.Packet
	event  event
}

func (r ranPacket) String() string {
	return fmt.Sprintf("%s %q, packet %d of queue %d", r.packet.Type, r.packet.Name, r.packet.Index, r.packet.Queue)
}

// pairPackets fails unless each event of a packet is in the log, once, and has the packet's fields.
// It also returns the packets that have no event.
func pairPackets(t *testing.T, packets []rocm.Packet, all events) (pairs []ranPacket, missing []rocm.Packet) {
	t.Helper()
	m := &mismatches{t: t}
	traced := map[[2]uint64]event{}
	for _, e := range all.of("kernel", "barrier") {
		if e.Captured {
			continue
		}
		if e.Queue == nil || e.Packet == nil {
			m.add("a %s %q is in no queue", e.Kind, e.Name)
			continue
		}
		place := [2]uint64{*e.Queue, *e.Packet}
		if _, twice := traced[place]; twice {
			m.add("packet %d of queue %d has two events", *e.Packet, *e.Queue)
		}
		traced[place] = e
	}
	for _, p := range packets {
		place := [2]uint64{p.Queue, p.Index}
		if e, ok := traced[place]; ok {
			pairs = append(pairs, ranPacket{p, e})
			pairs[len(pairs)-1].checkFields(m)
		} else {
			missing = append(missing, p)
		}
		delete(traced, place)
	}
	for place, e := range traced {
		m.add("%s %q, packet %d of queue %d, did not run during the trace", e.Kind, e.Name, place[1], place[0])
	}
	return pairs, missing
}

func (r ranPacket) checkFields(m *mismatches) {
	m.t.Helper()
	type fields struct {
		kind, name, namedBy, gpu string
		grid, block, workItems   [3]uint32
		scratch, lds             string
	}
	e, p := r.event, r.packet
	got := fields{e.Kind, e.Name, e.NamedBy, e.GPU, e.Grid, e.Block, e.WorkItems, fieldText(e.Scratch), fieldText(e.LDS)}
	want := fields{kind: "barrier", name: string(p.Type), gpu: rocm.GPUs[p.GPU].PCI()}
	if p.Type == rocm.Kernel {
		want = fields{"kernel", p.Name, "code_object", want.gpu, p.Workgroups(), p.Workgroup, p.Grid, fieldText(p.Scratch), fieldText(p.LDS)}
	}
	// Only the header tells these two apart, and the GPU may overwrite it before the doorbell.
	if got.name == "barrier" && (want.name == "barrier_and" || want.name == "barrier_or") {
		got.name = want.name
	}
	if got != want {
		m.add("%s:\n got %+v\nwant %+v", r, got, want)
	}
}

// packets fails unless the trace's kernels and barriers equal the emulator's.
func (r rocmTrace) packets(t *testing.T) []ranPacket {
	t.Helper()
	pairs, missing := pairPackets(t, r.truth.Packets, r.events)
	if len(missing) > 0 {
		t.Fatalf("%d of %d packets have no event, such as %s", len(missing), len(r.truth.Packets), ranPacket{packet: missing[0]})
	}
	if len(pairs) == 0 {
		t.Fatal("the job ran nothing")
	}
	return pairs
}

// A rocmCall is a call in the job's log, and the event that gtrace made of it.
type rocmCall struct {
	call  rocm.Call
	event event
}

func (c rocmCall) String() string {
	return fmt.Sprintf("step %d, %s %q on thread %d", c.call.Step, c.call.API, c.call.Name, c.call.TID)
}

func isDuring(at int64, call rocm.Call) bool {
	return call.Before.Unix()-clockSlack <= at && at <= call.After.Unix()+clockSlack
}

// madeBy returns the events of a call's thread that began during it.
func (all events) madeBy(call rocm.Call) events {
	return all.where(func(e event) bool { return e.TID == call.TID && isDuring(e.Time, call) })
}

// pairCalls ends the test unless there are calls, and each has one event, on its thread and within it.
func pairCalls(t *testing.T, calls []rocm.Call, all events) (pairs []rocmCall) {
	t.Helper()
	if len(calls) == 0 || len(calls) != len(all) {
		t.Fatalf("the job made %d calls of %q, and the trace has %d of %q", len(calls),
			distinctOf(calls, func(c rocm.Call) string { return c.API }), len(all), distinctOf(all, func(e event) string { return e.Name }))
	}
	byThread := groupedBy(all, func(e event) int { return e.TID })
	for _, call := range calls {
		c, left := rocmCall{call: call}, byThread[call.TID]
		if len(left) == 0 {
			t.Fatalf("%s has no event", c)
		}
		c.event, byThread[call.TID] = left[0], left[1:]
		if !isDuring(c.event.Time, call) {
			t.Fatalf("%s ran from %d to %d, and its event %s is at %d", c, call.Before.Unix(), call.After.Unix(), c.event.Name, c.event.Time)
		}
		pairs = append(pairs, c)
	}
	return pairs
}

func hexOf(handle uint64) string { return fmt.Sprintf("%#x", handle) }
