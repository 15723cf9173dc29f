package summary

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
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
		j.add(50, at(gemm, "forward (/job/src/model.py:12)"))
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
		"dataloader", []int{1}, "rank 1 spent 25% of its time in the DataLoader: ~15 s (sampled) in 100 spans; all at src/train.py:88 in <module>",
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

func wantInText(t *testing.T, s *Summary, phrases ...string) string {
	t.Helper()
	got := strings.Join(strings.Fields(textOf(t, s, 0)), " ")
	for _, phrase := range phrases {
		if !strings.Contains(got, phrase) {
			t.Errorf("no %q in: %s", phrase, got)
		}
	}
	return got
}

func TestFullCollectionsAtOneLineComeFirstWithTheirOwnCure(t *testing.T) {
	s := training()
	collect := func(times, generation int, duration int64, frame string) {
		s.job(4000, event.Some(0)).add(times, event.Event{
			Kind: event.KindGC, HostDuration: event.Some(duration), Stack: []string{frame}, Collection: &event.Collection{Generation: event.Some(generation)},
		})
	}
	for line := range uint64(3 * maxHostLines) {
		collect(3, 0, 1e5, "storm (job.py:"+text.Count(100+line)+")")
	}
	collect(16, 2, 325e6, "step (job.py:36)")
	got := wantInText(t, s, "5.20 s in 16 full collections at job.py:36 in step", "if job.py:36 calls gc.collect()")
	if strings.Index(got, "Python GC") > strings.Index(got, "Collectives") {
		t.Errorf("the finding is not first: %s", got)
	}
	if n := len(s.report().GC.Lines); n > maxHostLines+2 {
		t.Errorf("%d lines", n)
	}
}

func TestAProcessStuckInItsDataLoaderIsNamedWithOrWithoutGPUCalls(t *testing.T) {
	for _, calls := range []int{0, 1} {
		s := New()
		j := s.job(4000, event.Some(0))
		j.add(calls, wait("cuStreamSynchronize", 1e6))
		j.add(1, event.Event{Kind: event.KindRange, Name: event.DataLoader, Sampled: true, Unfinished: true, HostDuration: event.Some[int64](20 * second), Stack: []string{"<module> (/job/job2.py:28)"}})
		j.end(0)
		got := wantInText(t, s, "Rank 0 was still in the DataLoader at job2.py:28 when tracing ended")
		r := s.report()
		if f := r.Findings[0]; strings.Contains(got, "idle") || len(r.Unfinished) != 1 || f.Kind != "unfinished" || f.Blocked != nil || len(f.Ranks) != 1 {
			t.Errorf("%s\n%+v", got, r.Findings)
		}
	}
}

func TestACopyAndItsSynchronizationAreOneWait(t *testing.T) {
	s := New()
	j, stack := s.job(4000, event.Some(0)), []string{"step (job.py:3)"}
	j.add(8, event.Event{Kind: event.KindCopy, Name: "cuMemcpyDtoHAsync_v2", Direction: "DtoH", HostDuration: event.Some[int64](1), Stack: stack})
	j.add(8, event.Event{Kind: event.KindWait, Name: "cuStreamSynchronize", HostDuration: event.Some[int64](9), Stack: stack})
	wantInText(t, s, "job.py:3 in step 8 80 ns")
}
