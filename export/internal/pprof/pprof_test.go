package pprof

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"

	"github.com/gtrace/gtrace/internal/event"
)

var rank0 = &event.Process{ID: event.ProcessID{Host: "node01", PID: 10}, WorldRank: event.Some(0)}

func work(kind event.Kind, name string, launch uint64, timing event.Timing, duration int64) event.Event {
	e := event.Event{
		Kind: kind, Name: name, Time: 1, Process: rank0, GPU: "0000:17:00.0", Launch: launch,
		Span: event.Span{Timing: timing, Start: 1, Duration: duration}, Stack: []string{"step (train.py:9)"},
	}
	if kind == event.KindCollective {
		e.Bytes, e.Comm = event.Some[uint64](64), &event.Communicator{Hash: event.Some[uint64](0xab)}
	}
	return e
}

func encode(t *testing.T, events ...event.Event) []byte {
	t.Helper()
	var out bytes.Buffer
	w := New(&out)
	for i := range events {
		if err := w.Write(&events[i]); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func parse(t *testing.T, data []byte) (*profile.Profile, map[string][numValues]int64) {
	t.Helper()
	p, err := profile.ParseData(data)
	if err != nil {
		t.Fatal(err)
	}
	byLeaf := map[string][numValues]int64{}
	for _, s := range p.Sample {
		leaf := s.Location[0].Line[0].Function.Name
		sum := byLeaf[leaf]
		for i, v := range s.Value {
			sum[i] += v
		}
		byLeaf[leaf] = sum
	}
	return p, byLeaf
}

func TestTimeCountsOnceAndOnlyWhereItIsKnown(t *testing.T) {
	captured := work(event.KindKernel, "captured", 0, event.Untimed, 0)
	captured.Captured = true
	other := work(event.KindKernel, "other", 1, event.Device, 7)
	other.Process = &event.Process{ID: event.ProcessID{PID: 11}}
	p, got := parse(t, encode(t,
		work(event.KindKernel, "nccl", 1, event.Device, 100),
		other,
		work(event.KindCollective, "AllReduce", 1, event.Device, 90),
		work(event.KindKernel, "nccl", 2, event.Observed, 50),
		work(event.KindCollective, "Send", 2, event.Observed, 50),
		work(event.KindCollective, "Recv", 2, event.Observed, 50),
		work(event.KindCollective, "Recv", 2, event.Observed, 50),
		work(event.KindKernel, "bound", 3, event.Bound, 1000),
		captured,
		event.Event{Kind: event.KindWait, Name: "wait", HostDuration: event.Some[int64](30)},
		event.Event{Kind: event.KindAlloc, Name: "alloc", Bytes: event.Some[uint64](8)},
		event.Event{Kind: event.KindFree, Name: "free", Bytes: event.Some[uint64](8)},
		event.Event{Kind: event.KindLost, Count: event.Some[uint64](3)},
	))
	want := map[string][numValues]int64{
		"nccl":      {calls: 2, gpuTime: 10},
		"other":     {calls: 1, gpuTime: 7},
		"AllReduce": {calls: 1, size: 64, gpuTime: 90},
		"Send":      {calls: 1, size: 64},
		"Recv":      {calls: 2, size: 128},
		fusedName:   {observedTime: 50},
		"bound":     {calls: 1},
		"wait":      {calls: 1, hostWait: 30},
		"alloc":     {calls: 1, size: 8},
		"free":      {calls: 1},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if p.DefaultSampleType != "gpu_time" || !cmp.Equal(p.Comments, []string{"Incomplete: 3 records lost"}) {
		t.Errorf("default %q, comments %q", p.DefaultSampleType, p.Comments)
	}
}

func TestFullTableKeepsTheTotals(t *testing.T) {
	events := make([]event.Event, 5000)
	padding := strings.Repeat("k", 4<<10)
	for i := range events {
		events[i] = work(event.KindKernel, strconv.Itoa(i)+padding, 0, event.Untimed, 0)
	}
	data := encode(t, events...)
	p, byLeaf := parse(t, data)
	var total int64
	for _, values := range byLeaf {
		total += values[calls]
	}
	if total != int64(len(events)) || byLeaf[noNameName][calls] == 0 || !strings.Contains(p.String(), noDetailName) {
		t.Errorf("%d calls in %d rows, %v in the overflow row", total, len(byLeaf), byLeaf[noNameName])
	}
}

func TestGoToolPprofReadsIt(t *testing.T) {
	kernel := work(event.KindKernel, "void at::fill<float>(int)\xff", 1, event.Bound, 5)
	collective := work(event.KindCollective, "AllReduce", 2, event.Bound, 5)
	collective.Process = &event.Process{WorldRank: event.Some(1)}
	checkGoToolPprof(t, encode(t, kernel, kernel, collective), map[string][]string{
		"-top":                     {"Type: calls", `2 66.67% void at::fill<float>(int)\xff`, "3 100% step"},
		"-top -tagfocus=rank=0":    {"accounting for 2, 66.67%"},
		"-tags":                    {"00000000000000ab", "node01", "0000:17:00.0"},
		"-top -sample_index=bytes": {"64B 100% AllReduce"},
	})
}

// checkGoToolPprof looks for some texts in what pprof prints with each set of flags.
func checkGoToolPprof(t *testing.T, data []byte, wantsByFlags map[string][]string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "trace.pb.gz")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	for flags, wants := range wantsByFlags {
		args := strings.Fields("tool pprof " + flags)
		var stderr strings.Builder
		cmd := exec.Command("go", append(args, path)...)
		cmd.Stderr = &stderr
		out, err := cmd.Output()
		// pprof remarks on every numeric filter, and should have nothing else to say.
		if err != nil || stderr.Len() > 0 && !strings.Contains(flags, "-tagfocus") {
			t.Fatalf("%s: %v\n%s", flags, err, &stderr)
		}
		for _, want := range wants {
			if !strings.Contains(strings.Join(strings.Fields(string(out)), " "), want) {
				t.Errorf("%s lacks %q:\n%s", flags, want, out)
			}
		}
	}
}

func TestGapsOfDataWorkersAreNotMentioned(t *testing.T) {
	worker := &event.Process{ID: event.ProcessID{PID: 11}}
	p, _ := parse(t, encode(t,
		event.Event{Kind: event.KindLost, Process: rank0}, event.Event{Kind: event.KindLost, Process: worker},
		work(event.KindKernel, "k", 1, event.Bound, 1),
		event.Event{Kind: event.KindProcess, Process: rank0}, event.Event{Kind: event.KindProcess, Process: worker},
	))
	if len(p.Comments) != 1 || !strings.HasPrefix(p.Comments[0], "1 gap ") {
		t.Errorf("%q", p.Comments)
	}
}

func TestSheddingIsNamedOnceAndIsNoGap(t *testing.T) {
	second := event.Event{Kind: event.KindLost, Name: event.ShedName([]string{event.ShedKernels, event.ShedPolls})}
	p, _ := parse(t, encode(t, second, second, work(event.KindKernel, "k", 1, event.Bound, 1)))
	if len(p.Comments) != 1 || !strings.Contains(p.Comments[0], "shed for a time: kernels, polls;") {
		t.Errorf("%q", p.Comments)
	}
}
