package perfetto

import (
	"testing"

	"github.com/gtrace/gtrace/internal/event"
)

const gpuA, gpuB = "0000:c1:00.0", "0000:c2:00.0"

func packet(kind event.Kind, name, gpu string, queue uint64, at int64) event.Event {
	e := onStream(kind, name, at)
	e.GPU, e.Packet = gpu, &event.Packet{Queue: queue}
	return e
}

func onRow(gpu, title, name string, start, end int64) drawn {
	return drawn{rank0, "GPU " + gpu + " · " + title, name, start, end}
}

func TestEveryKernelIsOnItsQueueByName(t *testing.T) {
	otherStream := timed(packet(event.KindKernel, "watched", gpuA, 1, 20), event.Observed, 40, 50, 0)
	otherStream.Stream = "0x2"
	noThread := timed(packet(event.KindKernel, "found", gpuB, 2, 25), event.Device, 30, 35, 0)
	noThread.TID, noThread.Stream = 0, ""
	replay := onStream(event.KindGraph, "replay", 5)
	replay.Count = event.Some[uint64](2)
	tr := load(t,
		replay,
		timed(packet(event.KindKernel, "exact", gpuA, 1, 10), event.Device, 30, 40, 0),
		otherStream, noThread,
		timed(packet(event.KindBarrier, "barrier_and", gpuA, 1, 21), event.Device, 50, 55, 0),
		packet(event.KindBarrier, "barrier_or", gpuA, 1, 22),
		timed(packet(event.KindKernel, "waited", gpuA, 1, 60), event.Bound, 60, 90, 1),
		packet(event.KindKernel, "last", gpuA, 1, 95),
	)
	exact, watched := onRow(gpuA, "queue 1", "exact", 30, 40), onRow(gpuA, "queue 1", "≈ watched (observed)", 40, 50)
	barrier, waited := onRow(gpuA, "queue 1", "barrier_and", 50, 55), onRow(gpuA, "queue 1", "≤ waited (bound)", 60, 90)
	checkSlices(t, tr, exact, watched, barrier, waited,
		onRow(gpuA, "queue 1", "last (not seen to end)", 95, 95), onRow(gpuB, "queue 2", "found", 30, 35),
		onMain("replay", 5), onMain("exact", 10), onMain("watched", 20), onMain("barrier_and", 21), onMain("barrier_or", 22),
		onMain("waited", 60), onMain("last", 95))
	checkArrows(t, tr, arrow{onMain("exact", 10), exact}, arrow{onMain("watched", 20), watched},
		arrow{onMain("barrier_and", 21), barrier}, arrow{onMain("waited", 60), waited})
}

func TestCopiesAndProfilerRecordsHaveRowsOfTheirOwn(t *testing.T) {
	async := timed(onStream(event.KindCopy, "hsa_amd_memory_async_copy", 10), event.Device, 20, 30, 0)
	blocking := lasting(call(rank(0), event.KindCopy, "hsa_memory_copy", 40), 5)
	async.GPU, async.Direction = gpuA, "HtoD"
	record := timed(call(rank(0), event.KindActivity, "gemm", 50), event.Device, 50, 60, 0)
	record.Activity = &event.Activity{Work: "kernel", Device: event.Some[uint64](2), Queue: event.Some[uint64](0)}
	tr := load(t, async, blocking, record, call(rank(0), event.KindCodeObject, "load", 1),
		call(rank(0), event.KindCodeObject, "present", 1), call(rank(0), event.KindKernelSymbol, "gemm", 1), call(rank(0), event.KindSample, "gemm", 55))
	checkSlices(t, tr, onMain("load code object", 1), onMain("hsa_amd_memory_async_copy", 10), onRow(gpuA, "copies", "HtoD", 20, 30),
		drawn{rank0, "main", "hsa_memory_copy", 40, 45}, drawn{rank0, "job's profiler · device 2 · queue 0", "gemm", 50, 60})
}

func TestWhatHoldsUpAQueueIsUnfinishedThereAndNotOnItsThread(t *testing.T) {
	stuck := lasting(timed(packet(event.KindKernel, "stuck", gpuA, 1, 10), event.Observed, 20, 100, 0), 90)
	barrier := lasting(timed(packet(event.KindBarrier, "barrier_and", gpuA, 2, 30), event.Observed, 40, 100, 0), 70)
	stuck.Unfinished, barrier.Unfinished = true, true
	checkSlices(t, load(t, stuck, barrier), onMain("stuck", 10), onMain("barrier_and", 30),
		onRow(gpuA, "queue 1", "≈ stuck (observed, unfinished)", 20, 100),
		onRow(gpuA, "queue 2", "≈ barrier_and (observed, unfinished)", 40, 100))
}
