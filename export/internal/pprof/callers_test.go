package pprof

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/event"
)

// foldedBy sums one value by the names of a sample's frames, innermost first.
func foldedBy(t *testing.T, value int, events ...event.Event) map[string]int64 {
	t.Helper()
	p, _ := parse(t, encode(t, events...))
	sums := map[string]int64{}
	for _, s := range p.Sample {
		var names []string
		for _, l := range s.Location {
			names = append(names, l.Line[0].Function.Name)
		}
		if s.Value[value] != 0 {
			sums[strings.Join(names, ";")] += s.Value[value]
		}
	}
	return sums
}

func TestAProductIsAFrameOverItsKernelsAndAddsNoTime(t *testing.T) {
	product := work(event.KindGEMM, "cublasGemmEx", 1, event.Device, 35)
	product.Count, product.GEMM = event.Some[uint64](2), &event.GEMM{Shape: event.Some(event.Shape{Batch: 1, M: 2, N: 3, K: 4})}
	borrowed := work(event.KindKernel, "split", 3, event.Device, 5)
	borrowed.Borrowed = true
	got := foldedBy(t, gpuTime, work(event.KindKernel, "split", 1, event.Device, 20), work(event.KindKernel, "reduce", 2, event.Device, 10), product, borrowed)
	if diff := cmp.Diff(map[string]int64{
		"split;kernel;gemm m=2 n=3 k=4;step":     20,
		"reduce;kernel;gemm m=2 n=3 k=4;step":    10,
		"split;kernel;" + borrowedName + ";step": 5,
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestACollectionInsideTheDataLoaderStallsOnce(t *testing.T) {
	stall := func(kind event.Kind, name string, tid int, start, duration int64) event.Event {
		return event.Event{Kind: kind, Name: name, Process: rank0, TID: tid, Time: start, HostDuration: event.Some(duration), Sampled: kind == event.KindRange}
	}
	got := foldedBy(t, hostStall, stall(event.KindGC, "gc", 1, 5, 3), stall(event.KindGC, "gc", 1, 20, 30), stall(event.KindGC, "gc", 2, 60, 7),
		stall(event.KindRange, event.DataLoader, 1, 10, 100), stall(event.KindRange, "step", 1, 1, 500))
	if diff := cmp.Diff(map[string]int64{"garbage collection;gc": 40, "DataLoader (sampled);range": 70}, got); diff != "" {
		t.Error(diff)
	}
}

func TestGoToolPprofNamesTheLineThatWaits(t *testing.T) {
	dir := t.TempDir()
	source := dir + "/train.py"
	if err := os.WriteFile(source, []byte("def step():\n    torch.cuda.synchronize()\n    loss.item()\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	wait := func(duration int64, stack ...string) event.Event {
		return event.Event{Kind: event.KindWait, Name: "sync", HostDuration: event.Some(duration), Stack: stack}
	}
	data := encode(t, wait(10, "synchronize (/lib/site-packages/torch/cuda.py:7)", "step ("+source+":2)"), wait(90, "step ("+source+":3)"))
	checkGoToolPprof(t, data, map[string][]string{
		"-sample_index=host_wait -top":               {"100ns 100% step"},
		"-sample_index=host_wait -top -lines":        {"90ns 90.00% step " + source + ":3"},
		"-sample_index=host_wait -list step":         {"10ns 2: torch.cuda.synchronize() . 90ns 3: loss.item()"},
		"-sample_index=host_wait -top -tagleaf=line": {"10ns 10.00% " + filepath.Base(dir) + "/train.py:2 in step"},
	})
}
