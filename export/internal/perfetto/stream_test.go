package perfetto

import (
	"testing"

	"github.com/gtrace/gtrace/internal/event"
)

func onStream(kind event.Kind, name string, at int64) event.Event {
	e := call(rank(0), kind, name, at)
	e.Stream = "0x1"
	return e
}

func onMain(name string, at int64) drawn { return drawn{rank0, "main", name, at, at} }

func onGPU(name string, start, end int64) drawn {
	return drawn{rank0, "GPU stream 0x1", name, start, end}
}

func TestBoundWorkIsOneSpanForEachBatch(t *testing.T) {
	replay := timed(onStream(event.KindGraph, "replay", 50), event.Bound, 50, 100, 1)
	tr := load(t,
		timed(onStream(event.KindKernel, "rare", 10), event.Bound, 10, 100, 1),
		timed(onStream(event.KindKernel, "common", 20), event.Bound, 20, 100, 1),
		timed(onStream(event.KindKernel, "watched", 25), event.Observed, 60, 70, 1),
		timed(onStream(event.KindKernel, "common", 30), event.Bound, 30, 100, 1),
		timed(onStream(event.KindCopy, "copy", 40), event.Bound, 40, 100, 1),
		replay,
		timed(onStream(event.KindKernel, "next", 90), event.Bound, 90, 200, 2),
	)
	first, second := onGPU("3 kernels, 1 copy, 1 graph in flight", 10, 100), onGPU("1 kernel in flight", 90, 200)
	observed := onGPU("≈ watched (observed)", 60, 70)
	checkSlices(t, tr, first, second, observed,
		onMain("rare", 10), onMain("common", 20), onMain("watched", 25), onMain("common", 30),
		onMain("copy", 40), onMain("replay (contents unknown)", 50), onMain("next", 90))
	checkArrows(t, tr, arrow{onMain("rare", 10), first}, arrow{onMain("watched", 25), observed}, arrow{onMain("next", 90), second})
	checkArgs(t, tr, first.Name, map[string]any{
		"stream": "0x1", "count": int64(5), "timing": "bound", "span_batch": int64(1),
		"top1": "common", "top1_count": int64(2), "top2": "rare", "top2_count": int64(1),
		"top3": "copy", "top3_count": int64(1), "top4": "replay", "top4_count": int64(1),
	})
}

func TestWorkWithoutASpanSaysWhy(t *testing.T) {
	captured, failed := onStream(event.KindKernel, "a", 10), onStream(event.KindCopy, "b", 20)
	captured.Captured, failed.Status = true, event.Some[int64](700)
	stuck := lasting(onStream(event.KindWait, "sync", 50), 50)
	stuck.Unfinished = true
	tr := load(t, captured, failed, onStream(event.KindKernel, "c", 30), onStream(event.KindKernel, "d", 40), stuck)
	checkSlices(t, tr,
		onMain("a (captured)", 10), onMain("b (failed)", 20), onMain("c", 30), onMain("d", 40),
		drawn{rank0, "main", "sync (unfinished)", 50, 100}, onGPU("2 kernels not seen to end", 30, 40))
	checkArrows(t, tr)
}

func TestKernelArguments(t *testing.T) {
	e := timed(onStream(event.KindKernel, "k", 10), event.Observed, 20, 50, 3)
	e.Span.Error, e.Launch, e.GPU, e.NamedBy = 4, 7, "0000:17:00.0", "stub"
	e.Grid, e.Block = [3]uint32{4096, 10, 1}, [3]uint32{32, 9, 1}
	e.Stack = []string{"forward (model.py:12)", "main (train.py:80)"}
	want := map[string]any{
		"tid": int64(100), "gpu": "0000:17:00.0", "stream": "0x1", "launch": int64(7), "named_by": "stub",
		"start_ns": epoch + 20, "duration_ns": int64(30), "timing": "observed", "error_ns": int64(4), "span_batch": int64(3),
		"grid": "4096x10x1", "block": "32x9x1", "stack": "forward (model.py:12)\nmain (train.py:80)",
		"line": "model.py:12 in forward", "launch_delay_ns": int64(10),
	}
	tr := load(t, e)
	checkArgs(t, tr, "k", want)
	checkArgs(t, tr, "≈ k (observed)", want)
}
