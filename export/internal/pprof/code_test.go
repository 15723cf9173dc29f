package pprof

import (
	"io"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/event"
)

const library = "file:///opt/libgemm.so#offset=4096&size=900"

func pcSample(kernel, codeObject string, entry, offset, engine uint64) event.Event {
	return event.Event{
		Kind: event.KindSample, Name: kernel, Time: 1, Process: rank0, CodeObject: codeObject, Address: event.Some(entry + offset),
		Sample: &event.Sample{Offset: event.Some(offset), ShaderEngine: event.Some(engine)},
	}
}

func queued(timing event.Timing, duration int64) event.Event {
	e := work(event.KindKernel, "gemm", 1, timing, duration)
	e.Packet = &event.Packet{}
	return e
}

func activity(name, what string, duration int64) event.Event {
	e := work(event.KindActivity, name, 0, event.Device, duration)
	e.Activity = &event.Activity{Work: what}
	return e
}

func TestPprofRanksKernelsAndInstructions(t *testing.T) {
	events := slices.Concat(
		slices.Repeat([]event.Event{pcSample("gemm<half>", library, 0x7f1000, 64, 0)}, 4),
		slices.Repeat([]event.Event{pcSample("gemm<half>", library, 0x7f9000, 64, 1)}, 2),
		slices.Repeat([]event.Event{pcSample("fill", "memory://10#offset=0x5000&size=80", 0x7f2000, 8, 1)}, 3),
		[]event.Event{pcSample("gemm<half>", library, 0x7f1000, 128, 0), queued(event.Device, 100)},
	)
	checkGoToolPprof(t, encode(t, events...), map[string][]string{
		"-top":                           {"Type: pc_samples", "7 70.00% gemm<half>", "3 30.00% fill"},
		"-top -addresses":                {"4 40.00% 00000000007f1040 gemm<half> offset:64"},
		"-top -lines":                    {"6 60.00% gemm<half> offset:64", "1 10.00% gemm<half> offset:128"},
		"-top -tagfocus=shader_engine=0": {"accounting for 5, 50.00%"},
		"-raw":                           {"/opt/libgemm.so#offset=4096&size=900", "[memory://10#offset=0x5000&size=80]"},
	})
}

func TestManyInstructionsKeepTheirKernelAndLeaveRoomForCalls(t *testing.T) {
	const count = 60_000
	w := New(io.Discard)
	for i := range uint64(count) {
		e := pcSample("gemm", library, 0x7f1000, 4*i, 0)
		if err := w.Write(&e); err != nil {
			t.Fatal(err)
		}
	}
	var total int64
	for _, s := range w.samples.profile.Sample {
		if s.Location[0].Line[0].Function.Name == "gemm" {
			total += s.Value[pcSamples]
		}
	}
	if kept := len(w.samples.profile.Sample); total != count || kept >= count || w.samples.used >= detailBudget {
		t.Errorf("%d samples in %d rows that take %d bytes", total, kept, w.samples.used)
	}
}

func TestTheSameWorkIsNeverAddedTwice(t *testing.T) {
	copied, blocked := work(event.KindCopy, "copy", 0, event.Device, 5), work(event.KindWait, "hipMemcpy", 0, event.Untimed, 0)
	copied.Bytes, blocked.Bytes, blocked.HostDuration = event.Some[uint64](64), event.Some[uint64](64), event.Some[int64](9)
	_, got := parse(t, encode(t,
		queued(event.Device, 100), activity("gemm", "kernel", 101), copied, blocked,
		work(event.KindBarrier, "barrier_and", 0, event.Device, 30), activity("marker", "barrier", 30),
		work(event.KindKernelSymbol, "gemm", 0, event.Untimed, 0), work(event.KindKFD, event.Migrate, 0, event.Observed, 40),
	))
	want := map[string][numValues]int64{
		"gemm":        {calls: 1, gpuTime: 100, profilerTime: 101},
		"copy":        {calls: 1, size: 64, gpuTime: 5},
		"hipMemcpy":   {calls: 1, hostWait: 9},
		"barrier_and": {calls: 1},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestProfileOpensOnWhatCoversTheKernels(t *testing.T) {
	copied, watched := work(event.KindCopy, "copy", 0, event.Device, 5), queued(event.Observed, 100)
	for want, events := range map[string][]event.Event{
		"observed_time": {copied, watched},
		"profiler_time": {copied, watched, activity("gemm", "kernel", 90)},
		"gpu_time":      {queued(event.Device, 90), activity("gemm", "kernel", 90)},
		"calls":         {work(event.KindKernel, "nccl", 1, event.Observed, 100)},
	} {
		if p, _ := parse(t, encode(t, events...)); p.DefaultSampleType != want {
			t.Errorf("opens on %s, want %s", p.DefaultSampleType, want)
		}
	}
}
