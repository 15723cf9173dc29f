package summary

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/event"
)

const (
	gpuA, gpuB = "0000:c1:00.0", "0000:c2:00.0"
	ms         = 1e6
)

func between(timing event.Timing, start, end int64) event.Span {
	return event.Span{Timing: timing, Start: epoch + start, Duration: end - start}
}

func dispatch(name, gpu string, s event.Span) event.Event {
	return event.Event{Kind: event.KindKernel, Name: name, GPU: gpu, Packet: &event.Packet{}, Span: s}
}

func driverSpan(name, trigger, gpu string, start, end int64) event.Event {
	return event.Event{Kind: event.KindKFD, Name: name, GPU: gpu, Driver: &event.DriverEvent{Trigger: trigger}, Span: between(event.Observed, start, end)}
}

func migration(trigger, from, to, gpu string, start, end int64) event.Event {
	e := driverSpan(event.Migrate, trigger, gpu, start, end)
	e.From, e.To, e.Bytes = from, to, event.Some[uint64](2<<20)
	return e
}

func storm() *Summary {
	s := New()
	j := s.job(4000, event.Some(0))
	j.add(3, event.Event{Kind: event.KindGraph, Count: event.Some[uint64](2), Stream: "0x1"})
	for step := int64(0); step < 50*second; step += second {
		for at := step; at < step+200*ms; at += 2 * ms {
			j.add(1, migration("gpu_fault", event.Host, gpuA, gpuA, at+ms/4, at+ms))
			j.add(1, driverSpan(event.PageFault, "", gpuA, at, at+ms))
		}
		j.add(1, dispatch("void stencil<float>(float*)", gpuA, between(event.Device, step, step+210*ms)))
		j.add(9, dispatch("fill", gpuB, between(event.Device, step, step+ms)))
		j.add(1, event.Event{Kind: event.KindBarrier, Packet: &event.Packet{}})
		j.add(100, migration("cpu_fault", gpuA, event.Host, gpuA, step+500*ms, step+500*ms+ms/2))
	}
	failed, open := migration("prefetch", event.Host, gpuB, gpuB, 0, ms), driverSpan(event.QueueEviction, "userptr", gpuB, 0, 0)
	failed.Driver.Error, open.Unfinished = event.Some[int64](-12), true
	j.add(2, failed)
	begun, ended := migration("gpu_fault", event.Host, gpuA, gpuA, 0, 0), migration("gpu_fault", event.Host, gpuA, gpuA, 0, 0)
	begun.Span, begun.Unfinished, ended.Span, ended.Driver.StartUnseen = event.Span{}, true, event.Span{}, true
	j.add(1, begun)
	j.add(1, ended)
	j.add(1, open)
	j.add(4, event.Event{Kind: event.KindCopy, Direction: "HtoD", From: event.Host, To: gpuA, Bytes: event.Some[uint64](1 << 20), Span: span(event.Device, ms)})
	j.add(1, event.Event{Kind: event.KindCopy, Name: "hsa_memory_copy", Direction: "HtoD", Bytes: event.Some[uint64](1 << 20), HostDuration: event.Some[int64](ms)})
	copier := dispatch("__amd_rocclr_copyBuffer", gpuA, between(event.Device, 55*second, 55*second+ms))
	copier.Bytes, copier.Direction = event.Some[uint64](1<<20), "DtoD"
	j.add(1, copier)
	blocking := wait("hipMemcpy", 3*ms)
	blocking.Bytes, blocking.Direction = event.Some[uint64](1<<20), "HtoD"
	j.add(4, blocking)
	j.add(1000, event.Event{Kind: event.KindKernelSymbol, Name: "unused"})
	j.add(1, event.Event{Kind: event.KindKFD, Name: event.VMFault, GPU: gpuB})
	s.Add(&event.Event{Kind: event.KindKFD, Name: event.ThermalThrottle, GPU: gpuA, Time: epoch})
	s.Add(&event.Event{Kind: event.KindKFD, Name: event.Reset, GPU: gpuB, Time: epoch})
	j.end(ms)
	return s
}

func profiled() *Summary {
	s := New()
	j := s.job(4000, event.Optional[int]{})
	for name, times := range map[string]int{"gemm": 2, "fill": 30} {
		kernel := dispatch(name, gpuA, span(event.Observed, 600*ms/int64(times*times)))
		kernel.Span.Error = ms / 20
		j.add(times, kernel)
		j.add(times, event.Event{Kind: event.KindActivity, Name: name, Activity: &event.Activity{Work: "kernel"}, Span: span(event.Device, 540*ms/int64(times*times))})
		j.add(600/times, event.Event{Kind: event.KindSample, Name: name})
	}
	j.add(1, dispatch("fill", gpuA, event.Span{}))
	j.end(ms)
	return s
}

// driverLog is what ROCr's own log gives: no process, and times since boot.
func driverLog() *Summary {
	s := New()
	for at := int64(second); at < 2*second; at += 10 * ms {
		e := migration("prefetch", event.Host, "GPU0", "GPU0", at-epoch, at-epoch+ms)
		e.Time = at
		s.Add(&e)
	}
	s.Add(&event.Event{Kind: event.KindLost, Message: "its buffer was full", Driver: &event.DriverEvent{}})
	return s
}

func TestOverlappingStallsCountOnceForEachProcessAndGPU(t *testing.T) {
	s := New()
	j, other := s.job(1, event.Some(0)), s.job(2, event.Some(1))
	j.add(1, migration("gpu_fault", event.Host, gpuA, gpuA, 20, 40))
	j.add(1, driverSpan(event.PageFault, "", gpuA, 10, 50))
	j.add(1, driverSpan(event.QueueEviction, "svm", gpuA, 30, 110))
	j.add(1, driverSpan("map_memory", "", gpuA, 200, 300))
	j.add(1, driverSpan(event.PageFault, "", gpuB, 10, 30))
	other.add(1, driverSpan(event.PageFault, "", gpuA, 10, 15))
	var got [][]any
	for _, r := range s.report().Stalls {
		got = append(got, []any{r.PID, r.GPU, int(r.Stalled), r.Cause})
	}
	want := [][]any{{1, gpuA, 100, "queue_eviction: svm"}, {1, gpuB, 20, "page_fault"}, {2, gpuA, 5, "page_fault"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if findings := s.report().Findings; len(findings) > 0 {
		t.Errorf("a stall of nanoseconds is a finding: %v", findings)
	}
}

func TestKernelsOverlapWithStallsWhicheverComesFirst(t *testing.T) {
	events := []event.Event{
		driverSpan(event.PageFault, "", gpuA, 0, 30),
		dispatch("hit", gpuA, between(event.Device, 20, 100)),
		migration("gpu_fault", event.Host, gpuA, gpuA, 25, 40),
		dispatch("elsewhere", gpuB, between(event.Device, 0, 100)),
		dispatch("bound", gpuA, between(event.Bound, 0, 100)),
		driverSpan(event.QueueEviction, "svm", gpuA, 90, 200),
	}
	for range 2 {
		s := New()
		for _, e := range events {
			s.job(1, event.Some(0)).add(1, e)
		}
		got := map[string]int64{}
		for _, k := range s.report().Kernels {
			got[k.Name] = k.InStalls
		}
		if diff := cmp.Diff(map[string]int64{"hit": 30, "elsewhere": 0, "bound": 0}, got); diff != "" {
			t.Error(diff)
		}
		slices.Reverse(events)
	}
}

func TestALongStormTakesNoMoreMemory(t *testing.T) {
	const rounds = 200_000
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	var before uint64
	j := New().job(1, event.Some(0))
	for at := int64(0); at < 10*rounds; at += 10 {
		if at == rounds { // the analysis has filled its window
			before = heap()
		}
		j.add(1, driverSpan(event.PageFault, "", gpuA, at, at+4))
		j.add(1, dispatch("k", gpuA, between(event.Device, at+1, at+9)))
	}
	if after := heap(); after > before+1<<20 {
		t.Errorf("the heap grew from %d to %d bytes", before, after)
	}
	if r := j.report(); r.Stalls[0].Stalled != 4*rounds || r.Stalls[0].AtLeast || r.Kernels[0].InStalls != 3*rounds {
		t.Errorf("%+v, %+v", r.Stalls, r.Kernels)
	}
}

// wantWords looks in the summary's text, wherever its lines break.
func wantWords(t *testing.T, s *Summary, phrases ...string) {
	t.Helper()
	got := textOf(t, s, 100)
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(got), " "), phrase) {
			t.Errorf("no %q in:\n%s", phrase, got)
		}
	}
}

func TestWhatHoldsUpAQueueIsNamedAndIsNoBlockedCall(t *testing.T) {
	for _, c := range []struct {
		held     int64
		shown    bool
		findings int
	}{{900 * ms, false, 0}, {2 * second, true, 0}, {11700 * ms, true, 1}} {
		s := New()
		stuck := dispatch("stuck(int*)", gpuA, span(event.Observed, c.held))
		stuck.Unfinished, stuck.HostDuration, stuck.Packet.Queue = true, event.Some(c.held+second), 1
		for rank := range 3 {
			s.job(1+rank, event.Some(rank)).add(1, stuck)
		}
		r := s.report()
		if len(r.Heads) != 3 || r.UnfinishedCalls != 0 || r.queueErrors.Spans != 0 || len(r.Findings) != c.findings ||
			strings.Contains(textOf(t, s, 100), "at the head") != c.shown {
			t.Fatalf("after %d ns: %s", c.held, jsonOf(t, s))
		}
		for _, f := range r.Findings {
			const want = "`stuck` had been at the head of queue 1 of GPU " + gpuA + " in rank 0 for 11.7 s when tracing ended, and of 2 more queues in ranks 1-2"
			if f.Kind != "unfinished" || f.Message != want || f.Blocked != nil || len(f.Ranks) != 3 {
				t.Errorf("%+v", f)
			}
			wantWords(t, s, want)
		}
	}
}

func TestAnEvictionWithNoRestoreIsAStall(t *testing.T) {
	j := New().job(1, event.Some(0))
	j.add(1, migration("prefetch", event.Host, gpuA, gpuA, second, second+ms))
	j.add(1, event.Event{
		Kind: event.KindKFD, Name: event.QueueEviction, GPU: gpuA, Driver: &event.DriverEvent{Trigger: "ttm"},
		Unfinished: true, HostDuration: event.Some[int64](2 * second),
	})
	const want = "evicted (ttm) for 2.00 s, no restore seen"
	wantWords(t, j.Summary, want, "mostly by queue_eviction: ttm", "memory is full")
	if r := j.report(); r.Stalls[0].Stalled != 2*second || len(r.Findings) != 1 || !strings.Contains(r.Findings[0].Message, want) {
		t.Errorf("%s", jsonOf(t, j.Summary))
	}
}

func TestAFewMoreStalledGPUsAreNamed(t *testing.T) {
	s := New()
	for rank := range 6 {
		s.job(1+rank, event.Some(rank)).add(1, driverSpan(event.QueueEviction, "svm", gpuB, 0, int64(100-10*rank)*ms))
	}
	wantWords(t, s, "it also stalled rank 1 on GPU "+gpuB+" for 90.0 ms (queue_eviction: svm), rank 2", "and 2 more GPUs for over 5.0%")
}

func TestEstimatesShowNoMoreDigitsThanTheyHave(t *testing.T) {
	for want, totals := range map[string]spanTotals{
		"":          {},
		"too short": {1, 0, ms},
		"? ~200 ms": {4000, 174 * ms, 1500 * ms},
		"~30 ms":    {60, 26300e3, 20 * ms},
		"~170 ms":   {1, 174 * ms, ms},
		"~1.2 s":    {1, 1234 * ms, ms},
		"~4 min":    {1, 245 * second, ms},
	} {
		if got := totals.estimatedTotal(); got != want {
			t.Errorf("%+v is %q, not %q", totals, got, want)
		}
	}
}

func TestOtherEventsLeaveOutGtracesOwn(t *testing.T) {
	s := driverLog()
	s.Add(&event.Event{Kind: event.KindCounter, Name: event.MigratedToGPU, Time: second})
	wantWords(t, s, "but 100 other events")
}

func TestALongNoteKeepsItsEnd(t *testing.T) {
	s, long := New(), strings.Repeat("word ", 100)
	s.Add(&event.Event{Kind: event.KindNote, Message: long + "the end", Cure: long + "its end"})
	wantWords(t, s, "the end. Cure:", "its end.")
}
