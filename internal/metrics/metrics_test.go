package metrics

import (
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gtrace/gtrace/internal/event"
)

// A bench gives Metrics made-up events.
type bench struct {
	*Metrics
	t     *testing.T
	state State
	now   time.Time
}

func newBench(t *testing.T) *bench {
	b := &bench{t: t, now: time.Now()}
	b.Metrics = New(func() State { return b.state })
	return b
}

func (b *bench) start(pid int) *event.Process {
	p := &event.Process{ID: event.ProcessID{PID: pid}, WorldRank: event.Some(pid - 100)}
	b.state.Processes = append(b.state.Processes, Process{ID: p.ID})
	return p
}

func (b *bench) after(d time.Duration) { b.now = b.now.Add(d); b.EndWindow(b.now) }

type sample struct {
	labels map[string]string
	value  float64
}

// scrape fails on series that look the same. A histogram gives its sum.
func (b *bench) scrape() map[string][]sample {
	b.t.Helper()
	registry := prometheus.NewRegistry()
	registry.MustRegister(b.Metrics)
	families, err := registry.Gather()
	if err != nil {
		b.t.Fatal(err)
	}
	all := map[string][]sample{}
	for _, family := range families {
		name := strings.TrimPrefix(family.GetName(), "gtrace_")
		for _, m := range family.GetMetric() {
			s := sample{map[string]string{}, m.GetGauge().GetValue() + m.GetCounter().GetValue() + m.GetHistogram().GetSampleSum()}
			for _, pair := range m.GetLabel() {
				s.labels[pair.GetName()] = pair.GetValue()
			}
			all[name] = append(all[name], s)
		}
	}
	return all
}

const absent = -1

func (b *bench) want(totals map[string]float64) {
	b.t.Helper()
	all := b.scrape()
	for name, want := range totals {
		var sum float64
		for _, s := range all[name] {
			sum += s.value
		}
		if want == absent && all[name] != nil || want != absent && (all[name] == nil || math.Abs(sum-want) > 1e-9*want) {
			b.t.Errorf("%s is %v, want %v", name, all[name], want)
		}
	}
}

func allReduce(p *event.Process, comm string, timing event.Timing, took time.Duration) *event.Event {
	return &event.Event{
		Kind: event.KindCollective, Name: "AllReduce", Process: p, Bytes: event.Some[uint64](1e6), Collective: &event.CollectiveCall{},
		Comm: &event.Communicator{Name: comm, Ranks: event.Some(4)}, Span: event.Span{Timing: timing, Duration: int64(took)},
	}
}

func TestRatesComeFromDeviceSpansOfTheLastWindow(t *testing.T) {
	b := newBench(t)
	p := b.start(100)
	gemm := func(timing event.Timing) *event.Event {
		return &event.Event{
			Kind: event.KindGEMM, Process: p, Span: event.Span{Timing: timing, Duration: 1e6},
			GEMM: &event.GEMM{Shape: event.Some(event.Shape{Batch: 1, M: 1000, N: 2000, K: 4000})},
		}
	}
	b.Add(allReduce(p, "tp", event.Bound, time.Second))
	b.Add(gemm(event.Observed))
	b.after(time.Second)
	b.want(map[string]float64{
		"collective_calls_total": 1, "matmul_calls_total": 1, "collective_duration_seconds": absent, "matmul_duration_seconds": absent,
		"collective_bus_bandwidth_bytes_per_second": absent, "matmul_tflops": absent,
	})

	b.Add(allReduce(p, "tp", event.Device, time.Millisecond))
	b.Add(allReduce(p, "tp", event.Device, 3*time.Millisecond))
	b.Add(gemm(event.Device))
	b.after(time.Second)
	b.want(map[string]float64{
		"collective_bytes_total": 3e6, "collective_duration_seconds": 0.004, "collective_shortest_seconds": 0.001, "collective_longest_seconds": 0.003,
		"collective_algorithm_bandwidth_bytes_per_second": 5e8, "collective_bus_bandwidth_bytes_per_second": 7.5e8, "matmul_tflops": 16,
	})
	if size := b.scrape()["collective_calls_total"][0].labels["size"]; size != "1048576" {
		t.Errorf("size %s", size)
	}

	b.after(time.Second)
	b.want(map[string]float64{"collective_duration_seconds": 0.004, "collective_longest_seconds": absent, "matmul_tflops": absent})
}

func TestAnyCounterEventIsExportedWhileItHolds(t *testing.T) {
	b := newBench(t)
	p := b.start(100)
	b.Add(&event.Event{Kind: event.KindCounter, Name: "power", Unit: "mW", GPU: "0000:01:00.0", Value: 5})
	b.Add(&event.Event{Kind: event.KindCounter, Name: "power", Unit: "mW", GPU: "0000:01:00.0", Value: 7})
	b.Add(&event.Event{Kind: event.KindCounter, Name: "gpu_memory", Unit: "bytes", Process: p, Value: 100})
	b.after(time.Second)
	b.want(map[string]float64{"sampled_value": 107})
	b.Add(&event.Event{Kind: event.KindLost, Name: "ring full", Process: p})
	b.want(map[string]float64{"sampled_value": 7, "losses_total": 1})
	b.after(time.Second)
	b.after(time.Minute)
	b.want(map[string]float64{"sampled_value": absent})
}

func TestHostileNamesStayShortText(t *testing.T) {
	b := newBench(t)
	p := b.start(100)
	b.state.Processes[0].Command = "\xff\"\n"
	b.state.Hangs = []Hang{{"\xfe", "x"}, {`\xfe`, "x"}}
	long := "a" + strings.Repeat("é", 500)
	names := []string{"\xff", `\xff`, "\x1b[2J\u202e", "\"} 1\nforged 1", long + "1", long + "2"}
	for _, name := range names {
		b.Add(allReduce(p, name, event.Device, time.Millisecond))
	}
	b.want(map[string]float64{"collective_calls_total": float64(len(names))})
	for name, samples := range b.scrape() {
		for _, s := range samples {
			for _, value := range s.labels {
				if len(value) > maxLabelBytes || !utf8.ValidString(value) || strings.ContainsAny(value, "\n\x1b\u202e") {
					t.Errorf("%s has the label %q", name, value)
				}
			}
		}
	}
}

func TestSeriesAreBoundedAndAFullTableRecovers(t *testing.T) {
	const ranks, comms = 40, 400
	b := newBench(t)
	var p *event.Process
	for rank := range ranks {
		p = b.start(100 + rank)
		for comm := range comms {
			b.Add(allReduce(p, fmt.Sprint(comm), event.Bound, 0))
		}
	}
	b.want(map[string]float64{"collective_calls_total": ranks * comms})
	if n := len(b.scrape()["collective_calls_total"]); n > maxSets+ranks {
		t.Errorf("%d series", n)
	}
	for range 3 {
		b.after(time.Hour)
	}
	b.Add(allReduce(p, "new", event.Bound, 0))
	for _, s := range b.scrape()["collective_calls_total"] {
		if s.labels["comm"] == "new" {
			return
		}
	}
	t.Error("a new communicator has no series hours after the others were used")
}

func TestEndedProcessesLeaveNoSeriesAndNoMemory(t *testing.T) {
	b := newBench(t)
	pid := 100
	heapAfter := func(jobs int) uint64 {
		for range jobs {
			pid++
			p := b.start(pid)
			b.Add(allReduce(p, fmt.Sprint(pid), event.Device, time.Millisecond))
			b.Add(&event.Event{Kind: event.KindLost, Name: fmt.Sprint(pid), Process: p})
			// The decoder may miss an end.
			if b.state.Processes = nil; pid%2 == 0 {
				b.Add(&event.Event{Kind: event.KindProcess, Process: p})
			}
			if pid%100 == 0 {
				b.after(time.Second)
			}
		}
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	if before, after := heapAfter(1000), heapAfter(20000); after > before+128<<10 {
		t.Errorf("the heap grew from %d to %d bytes", before, after)
	}
	b.Add(allReduce(b.start(7), "last", event.Bound, 0))
	b.want(map[string]float64{"collective_calls_total": 1, "process_info": 1, "overflowed_events_total": 0})
	if n := len(b.scrape()["losses_total"]); n > maxLossCauses+1 || b.sets != 1 {
		t.Errorf("%d causes of loss and %d sets", n, b.sets)
	}
}

func TestScraperThatStopsReadingDoesNotHoldUpEvents(t *testing.T) {
	b := newBench(t)
	p := b.start(100)
	out := make(chan prometheus.Metric)
	go func() { b.Collect(out); close(out) }()
	<-out
	b.Add(allReduce(p, "tp", event.Bound, 0))
	b.want(map[string]float64{"collective_calls_total": 1})
	for more := true; more; {
		_, more = <-out
	}
}
