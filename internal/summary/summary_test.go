package summary

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const (
	epoch  = 1_800_000_000e9
	second = 1e9
)

// A job adds the events of one process.
type job struct {
	*Summary
	process *event.Process
}

func (s *Summary) job(pid int, worldRank event.Optional[int]) job {
	id := event.ProcessID{Host: fmt.Sprintf("node%02d", 1+pid%1000/8), PID: pid}
	return job{s, &event.Process{ID: id, Command: "python", WorldRank: worldRank}}
}

func (j job) add(times int, e event.Event) {
	e.Process, e.TID, e.Time = j.process, j.process.ID.PID, epoch
	for range times {
		j.Add(&e)
	}
}

func (j job) end(cost int64) {
	j.add(1, event.Event{Kind: event.KindProcess, HostDuration: event.Some[int64](60 * second), Cost: &event.Cost{Hits: 9000, Nanoseconds: event.Some(cost)}})
}

func span(timing event.Timing, duration int64) event.Span {
	return event.Span{Timing: timing, Start: epoch, Duration: duration}
}

func collective(name string, comm *event.Communicator, bytes uint64, proto string, s event.Span) event.Event {
	return event.Event{Kind: event.KindCollective, Name: name, Comm: comm, Bytes: event.Some(bytes), Span: s, Collective: &event.CollectiveCall{Algo: "Ring", Proto: proto}}
}

func wait(name string, duration int64) event.Event {
	return event.Event{Kind: event.KindWait, Name: name, HostDuration: event.Some(duration)}
}

func training() *Summary {
	s := New()
	world := &event.Communicator{Hash: event.Some[uint64](0x8cb657b69b1fbe01), Ranks: event.Some(4)}
	bound := span(event.Bound, 1e6)
	for rank := range 4 {
		pair := &event.Communicator{Hash: event.Some(uint64(0x1d4f00aa12345678 + rank/2<<60)), Name: "tensor", Ranks: event.Some(2)}
		early := s.job(4000+rank, event.Optional[int]{})
		early.add(1, event.Event{Kind: event.KindNote, Name: "stripped", Message: "libnccl.so.2 has no debug information, so algorithms are unknown", Cure: "use a build that is not stripped"})
		j := s.job(4000+rank, event.Some(rank))
		j.add(1, collective("AllReduce", world, 4, "LL", bound))
		j.add(300, collective("AllReduce", world, 25<<20, "Simple", span(event.Observed, 2e6)))
		j.add(100, collective("AllGather", pair, 1<<20, "LL128", bound))
		j.add(900, event.Event{Kind: event.KindKernel, Name: "void at::native::vectorized_elementwise_kernel<4, at::native::FillFunctor<float>, std::array<char*, 1ul> >(int, at::native::FillFunctor<float>)", Span: bound})
		j.add(300, event.Event{Kind: event.KindKernel, Name: "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)", Span: bound})
		j.add(2, event.Event{Kind: event.KindKernel, Name: "ampere_sgemm_128x64_nn"})
		j.add(100, event.Event{Kind: event.KindCopy, Direction: "HtoD", Bytes: event.Some[uint64](8 << 20), Span: bound})
		j.add(100, event.Event{Kind: event.KindCopy, Direction: "DtoH", Bytes: event.Some[uint64](4), Span: bound})
		j.add(100, wait("cuStreamSynchronize", int64(200e6-rank*50e6)))
		j.add(10, wait("cuEventSynchronize", 1e6))
		j.end(int64(100e6 + rank*10e6))
	}
	worker := s.job(4005, event.Optional[int]{})
	worker.add(1, event.Event{Kind: event.KindLost, Message: "a new process ran before its probes were in"})
	worker.end(50 * second)
	return s
}

func troubled() *Summary {
	s := New()
	for rank := range 3 {
		j := s.job(4000+rank, event.Optional[int]{Value: rank, OK: rank < 2})
		send := collective("Send", &event.Communicator{Handle: uint64(rank), Ranks: event.Some(3)}, 1024, "Simple", span(event.Device, 3000))
		send.Launch = 1
		j.add(2, send)
		j.add(9, event.Event{Kind: event.KindKernel, Name: "short", Span: span(event.Device, 1e3)})
		j.add(1, event.Event{Kind: event.KindKernel, Name: "=\x1b[2J\xff\u202elong", Span: span(event.Device, 5e6)})
		j.add(5, event.Event{Kind: event.KindKernel, Name: "captured", Captured: true})
		j.add(2, event.Event{Kind: event.KindGraph})
		j.add(1, event.Event{Kind: event.KindAlloc, Status: event.Some[int64](2)})
		j.add(1, event.Event{Kind: event.KindRange, Name: "epoch", Unfinished: true, HostDuration: event.Some[int64](50 * second)})
		stuck := wait("cuStreamSynchronize", []int64{42 * second, 40 * second, 3e6}[rank])
		stuck.Unfinished, stuck.Stack = true, []string{"step (train.py:9)"}
		j.add(1, stuck)
		j.add(rank, event.Event{Kind: event.KindLost, Count: event.Some[uint64](500), Message: "the ring was full", Cure: "raise --buffer"})
	}
	s.job(4000, event.Some(0)).add(1, event.Event{Kind: event.KindLost, Message: "libnccl was loaded before its probes were in"})
	s.Add(&event.Event{Kind: event.KindNote, Name: "no-return-probes", Message: "This kernel cannot watch calls return."})
	return s
}

func idle() *Summary {
	s := New()
	s.job(4000, event.Some(0)).end(0)
	return s
}

func huge() *Summary {
	s := New()
	for rank := range 1000 {
		j := s.job(4000+rank, event.Some(rank))
		comm := &event.Communicator{Hash: event.Some(uint64(rank/8+1) * 0x9e3779b97f4a7c15), Ranks: event.Some(8)}
		j.add(1, collective("AllReduce", comm, uint64(rank)<<20, "Simple", span(event.Bound, 1)))
		j.add(1+rank%7, event.Event{Kind: event.KindKernel, Name: fmt.Sprint("kernel_", rank%500, strings.Repeat("_long", 40))})
		stuck := wait(fmt.Sprint("wait", rank%20), int64(11*second+rank*1e6))
		stuck.Unfinished = true
		j.add(1, stuck)
		j.add(1, event.Event{Kind: event.KindNote, Message: fmt.Sprint("note ", rank%50), Cure: "none"})
		j.add(1, event.Event{Kind: event.KindLost, Count: event.Some[uint64](1), Message: "the ring was full", Cure: "raise --buffer"})
		j.end(int64(rank) * 1e6)
	}
	return s
}

var examples = map[string]func() *Summary{
	"training": training, "troubled": troubled, "idle": idle, "huge": huge, "empty": New,
	"storm": storm, "profiled": profiled, "driver-log": driverLog, "pytorch": pytorch, "agent": withAgent,
}

func textOf(t *testing.T, s *Summary, width int) string {
	t.Helper()
	var out strings.Builder
	if err := s.WriteText(&out, width, 0); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func jsonOf(t *testing.T, s *Summary) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := s.WriteJSON(&out); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func compareGolden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s differs; if that is right, run with -update:\n%s", path, diff)
	}
}

func TestGolden(t *testing.T) {
	for name, example := range examples {
		compareGolden(t, name+".txt", textOf(t, example(), 100))
	}
	for _, name := range []string{"troubled", "empty", "storm", "agent"} {
		compareGolden(t, name+".json", string(jsonOf(t, examples[name]())))
	}
}

func TestTextFitsTheScreenAndIsSafe(t *testing.T) {
	for name, example := range examples {
		s := example()
		for _, width := range []int{40, 80, 100} {
			lines := strings.Split(strings.TrimSuffix(textOf(t, s, width), "\n"), "\n")
			if width >= 80 && len(lines) > maxLines {
				t.Errorf("%s at width %d has %d lines", name, width, len(lines))
			}
			for _, line := range lines {
				if text.Width(line) > width || !utf8.ValidString(line) || strings.ContainsFunc(line, text.IsControl) {
					t.Errorf("%s at width %d: %q", name, width, line)
				}
			}
		}
	}
}

func TestJSONIsUncut(t *testing.T) {
	var got struct{ Ranks, Kernels, Notes, Unfinished []any }
	if err := json.Unmarshal(jsonOf(t, huge()), &got); err != nil {
		t.Fatal(err)
	}
	if sizes := [...]int{len(got.Ranks), len(got.Kernels), len(got.Notes), len(got.Unfinished)}; sizes != [...]int{1000, 500, 50, 1000} {
		t.Errorf("got %v", sizes)
	}
}

func TestFullTablesKeepTheTotals(t *testing.T) {
	const n = maxProcesses + 100
	s := New()
	for i := range n {
		s.job(n+1+i, event.Optional[int]{}).end(0)
		j := s.job(1+i, event.Some(i))
		j.add(1, event.Event{Kind: event.KindKernel, Name: fmt.Sprint(i), Unfinished: true, HostDuration: event.Some(int64(i))})
		j.add(1, event.Event{Kind: event.KindLost, Count: event.Some[uint64](1), Message: fmt.Sprint(i)})
	}
	r := s.report()
	got := []any{len(r.Ranks), r.UnlistedCalls, r.Kernels[0].Name, r.Kernels[0].Calls, r.LostRecords, len(r.Lost), len(r.Unfinished), *r.Unfinished[0].Duration}
	want := []any{maxProcesses, uint64(100), otherName, uint64(n - maxKernels), uint64(n), maxCauses + 1, maxUnfinished, int64(n - 1)}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAddDoesNotAllocate(t *testing.T) {
	j := New().job(1, event.Some(0))
	e := collective("AllReduce", &event.Communicator{}, 4, "LL", event.Span{})
	e.Process = j.process
	if n := testing.AllocsPerRun(10, func() { j.Add(&e) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestTextShrinksToAShortTerminal(t *testing.T) {
	s := New()
	for i := range 20 {
		s.Add(&event.Event{Kind: event.KindKernel, Name: strings.Repeat("k", i+1), Process: new(event.Process)})
	}
	var out strings.Builder
	if err := s.WriteText(&out, 100, 14); err != nil {
		t.Fatal(err)
	}
	if short, full := strings.Count(out.String(), "\n"), strings.Count(textOf(t, s, 100), "\n"); short > 14 || full <= 14 {
		t.Errorf("%d lines on a short terminal, and %d otherwise", short, full)
	}
}

func TestRankThatIsNotStuckIsPointedOut(t *testing.T) {
	s := New()
	for rank := range 3 {
		s.Add(&event.Event{
			Kind: event.KindWait, Name: "cuStreamSynchronize", Time: 1, HostDuration: event.Some(2 * blockedAfter), Unfinished: rank != 1,
			Process: &event.Process{ID: event.ProcessID{PID: 100 + rank}, WorldRank: event.Some(rank)},
		})
	}
	if got := textOf(t, s, 100); !strings.Contains(got, "the place to look: rank 1.") {
		t.Error(got)
	}
}
