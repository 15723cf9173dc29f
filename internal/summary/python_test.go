package summary

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/event"
)

// pytorch is the training job with stacks, shapes and host stalls. Rank 1 starves for data.
func pytorch() *Summary {
	s := training()
	at := func(e event.Event, stack ...string) event.Event { e.Stack = stack; return e }
	for rank := range 4 {
		j := s.job(4000+rank, event.Some(rank))
		j.add(100, at(wait("cuStreamSynchronize", 60e6), "step (/job/src/train.py:42)", "<module> (/job/src/train.py:90)"))
		j.add(10, at(wait("cuCtxSynchronize", 20e6), "synchronize (/env/lib/python3.13/site-packages/torch/cuda/__init__.py:9)", "save (/job/src/io.py:7)"))

		gemm := event.Event{Kind: event.KindGEMM, GEMM: &event.GEMM{Shape: event.Some(event.Shape{Batch: 1, M: 4000, N: 1000, K: 500}), DataType: "bfloat16", Trans: "NT"}}
		j.add(50, gemm)
		gemm.Span = span(event.Device, 20e3)
		j.add(50, gemm)
		j.add(100, event.Event{Kind: event.KindAttention, Span: span(event.Bound, 1e6), Attention: &event.Attention{Batch: 2, QueryLength: 512, KeyLength: 512, Heads: 8, HeadSize: 64, DataType: "float16"}})

		j.add(10, event.Event{Kind: event.KindGC, HostDuration: event.Some[int64](30e6), Collection: &event.Collection{Collected: event.Some[uint64](5)}})
		loading := []int64{1e6, 150e6, 1e6, 1e6}[rank]
		j.add(100, at(event.Event{Kind: event.KindRange, Name: event.DataLoader, Sampled: true, HostDuration: event.Some(loading)}, "<module> (/job/src/train.py:88)"))
	}
	s.job(4006, event.Optional[int]{}).add(1, event.Event{Kind: event.KindGC, HostDuration: event.Some[int64](40 * second)})
	return s
}

func TestOnlyALargeHostStallOfARankIsAFinding(t *testing.T) {
	r := pytorch().report()
	if len(r.Findings) != 1 {
		t.Fatalf("%+v", r.Findings)
	}
	f := r.Findings[0]
	got := []any{f.Kind, f.Ranks, f.Message, f.Stack, r.GC.Duration, *r.GC.Collected, r.GC.Uncollectable == nil}
	want := []any{
		"dataloader", []int{1}, "rank 1 spent 25% of its time in the DataLoader: ~15 s (sampled) in 100 spans",
		[]string{"<module> (/job/src/train.py:88)"}, int64(1.2 * second), uint64(200), true,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTFLOPSComeFromTimedCallsOnly(t *testing.T) {
	if p := pytorch().report().Products; p[0].TFLOPS != 200 || p[0].Calls != 400 || p[1].TFLOPS != 0 {
		t.Errorf("%+v", p)
	}
}
