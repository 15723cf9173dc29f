package perfetto

import (
	"bytes"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/event"
)

func TestProductsShowTheirShapeAndOnlyAMeasuredRate(t *testing.T) {
	const name, attentionName = "gemm m=1000 n=500 k=200 bfloat16 NT", "attention backward b=2 q=16 kv=32 heads=4x64"
	const row = "GPU stream 0x1 · products"
	gemm := func(at int64) event.Event {
		e := lasting(call(rank(0), event.KindGEMM, "cublasGemmEx", at), 10)
		e.Stream, e.GEMM = "0x1", &event.GEMM{Shape: event.Some(event.Shape{Batch: 1, M: 1000, N: 500, K: 200}), DataType: "bfloat16", Trans: "NT"}
		return e
	}
	attention := lasting(call(rank(0), event.KindAttention, "flash", 60), 10)
	attention.Attention = &event.Attention{Batch: 2, QueryLength: 16, KeyLength: 32, Heads: 4, HeadSize: 64, Backward: true}
	checkSlices(t, load(t,
		timed(gemm(0), event.Device, 100, 2100, 0),
		timed(gemm(20), event.Observed, 3000, 4000, 0),
		timed(gemm(40), event.Bound, 40, 9000, 1),
		attention,
	),
		drawn{rank0, "main", name, 0, 10}, drawn{rank0, row, name + " · 100 TFLOPS", 100, 2100},
		drawn{rank0, "main", name, 20, 30}, drawn{rank0, row, "≈ " + name + " (observed)", 3000, 4000},
		drawn{rank0, "main", name, 40, 50},
		drawn{rank0, "main", attentionName, 60, 70},
	)
}

func TestHostStallsLieOnTheirThreadAndSayIfSampled(t *testing.T) {
	gc := lasting(call(rank(0), event.KindGC, "gc", 10), 20)
	loader := lasting(call(rank(0), event.KindRange, event.DataLoader, 0), 100)
	loader.Sampled = true
	checkSlices(t, load(t, gc, loader), drawn{rank0, "main", "gc", 10, 30}, drawn{rank0, "main", "≈ DataLoader (sampled)", 0, 100})
}

func TestAStackIsStoredOnceAndReachesEverySlice(t *testing.T) {
	stack := []string{"sync (/env/site-packages/torch/cuda.py:7)", "forward (/job/model.py:42)", "main (/job/train.py:9)"}
	var events []event.Event
	for i := range int64(50) {
		e := lasting(call(rank(0), event.KindWait, "wait", 10*i), 5)
		e.Stack = stack
		events = append(events, e)
	}
	if trace, _ := encode(t, events); bytes.Count(trace, []byte("train.py")) != 1 {
		t.Errorf("the trace has the stack %d times", bytes.Count(trace, []byte("train.py")))
	}
	carriers := 0
	for _, s := range load(t, events...).Slices() {
		if s.Name == "wait · model.py:42" && s.Args["stack"] == "sync (…/torch/cuda.py:7)\n"+strings.Join(stack[1:], "\n") && s.Args["line"] == "/job/model.py:42 in forward" {
			carriers++
		}
	}
	if carriers != len(events) {
		t.Errorf("%d slices have the stack", carriers)
	}
}
