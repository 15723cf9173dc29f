package perfetto

import (
	"testing"

	"github.com/gtrace/gtrace/internal/event"
)

func byDriver(name, trigger string, start, end int64) event.Event {
	e := event.Event{Kind: event.KindKFD, Name: name, Time: epoch + start, Process: rank(0), GPU: gpuA, Driver: &event.DriverEvent{Trigger: trigger}}
	if end == start {
		return e
	}
	return timed(e, event.Observed, start, end, 0)
}

func migration(trigger, from, to string, start, end int64) event.Event {
	e := byDriver(event.Migrate, trigger, start, end)
	e.From, e.To, e.Bytes = from, to, event.Some[uint64](2<<20)
	return e
}

func TestStallsAreNamedAfterTheirCauseAndSummedInBursts(t *testing.T) {
	failed := migration("cpu_fault", gpuA, event.Host, 5*ms, 5*ms+10)
	failed.Driver.Error = event.Some[int64](-12)
	open := byDriver(event.QueueEviction, "ttm", 9*ms, 9*ms)
	open.Unfinished = true
	begun := byDriver(event.PageFault, "", 5, 5)
	begun.Driver.StartUnseen = true
	tr := load(t, begun,
		migration("gpu_fault", event.Host, gpuA, 20, 40), byDriver(event.PageFault, "", 10, 50),
		byDriver(event.PageFault, "", 30, 60), byDriver(event.PageFault, "", 100, 110),
		failed, byDriver(event.QueueEviction, "userptr", 5*ms, 6*ms), byDriver("unmap", "mmu_notify", 70, 70), open,
	)
	const first = "3 page faults, 2.00 MiB migrated to GPU (gpu_fault): stalled 60 ns"
	checkSlices(t, tr,
		onRow(gpuA, "stalled", first, 10, 110), onRow(gpuA, "stalls: faults", "page_fault (start not seen)", 5, 5),
		onRow(gpuA, "stalled", "1 queue eviction (userptr), 1 migration (cpu_fault): stalled 1.00 ms", 5*ms, 6*ms),
		onRow(gpuA, "stalls: faults", "page_fault", 10, 50), onRow(gpuA, "stalls: faults", "page_fault", 30, 60),
		onRow(gpuA, "stalls: faults", "page_fault", 100, 110),
		onRow(gpuA, "stalls: migrations", "migrate to GPU: gpu_fault", 20, 40),
		onRow(gpuA, "stalls: migrations", "migrate to host: cpu_fault (failed)", 5*ms, 5*ms+10),
		onRow(gpuA, "stalls: evictions", "queue_eviction: userptr", 5*ms, 6*ms),
		onRow(gpuA, "stalls: evictions", "queue_eviction: ttm (unfinished)", 9*ms, 9*ms),
		onRow(gpuA, "driver", "unmap: mmu_notify", 70, 70))
	checkArgs(t, tr, first, map[string]any{
		"stall_ns": int64(60), "top1": "page_fault", "top1_count": int64(3), "top2": "migrate to GPU: gpu_fault", "top2_count": int64(1),
	})
	checkArgs(t, tr, "migrate to GPU: gpu_fault", map[string]any{
		"gpu": gpuA, "from": "host", "to": gpuA, "bytes": int64(2 << 20), "trigger": "gpu_fault", "start_ns": epoch + 20, "duration_ns": int64(20),
	})
}

func TestABurstBridgesPausesOnlyWhileItIsDense(t *testing.T) {
	var faults []event.Event
	for _, span := range [][2]int64{{0, 30}, {35, 40}, {60, 61}, {65, 66}} {
		faults = append(faults, byDriver(event.PageFault, "", span[0]*ms, span[1]*ms))
	}
	var got []string
	for _, row := range load(t, faults...).Query(`select name from slice where category is null`) {
		got = append(got, row.Text(0))
	}
	checkSame(t, got, []string{"2 page faults: stalled 35.0 ms", "1 page fault: stalled 1.00 ms", "1 page fault: stalled 1.00 ms"})
}

func TestDriverEventsWithoutAProcessHaveAGroup(t *testing.T) {
	reset, fault := byDriver("reset", "", 0, 0), byDriver(event.PageFault, "", 10, 20)
	reset.Process, reset.Time, fault.Process, fault.GPU = nil, 0, nil, "GPU0"
	checkSlices(t, load(t, reset, fault, event.Event{Kind: event.KindNote, Name: "log", Time: epoch + 30}),
		drawn{"AMD driver", "GPU " + gpuA + " · driver", "reset", 10, 10},
		drawn{"AMD driver", "GPU0 · stalls: faults", "page_fault", 10, 20},
		drawn{"AMD driver", "GPU0 · stalled", "1 page fault: stalled 10 ns", 10, 20},
		drawn{"", "trace coverage", "note: log", 30, 30})
}

func TestManyFaultsAtOnceKeepTheRowLow(t *testing.T) {
	var faults []event.Event
	for i := range int64(100) {
		faults = append(faults, byDriver(event.PageFault, "", 1+i, 200+i))
	}
	row := load(t, faults...).Query(`select count(*), count(distinct track_id) from slice where category = 'kfd'`)[0]
	if row.Int(0) != 100 || row.Int(1) != maxBoundLanes+1 {
		t.Errorf("%d faults on %d lanes", row.Int(0), row.Int(1))
	}
}

func TestAnEvictionWithNoRestoreIsStalledToTheEnd(t *testing.T) {
	open := lasting(byDriver(event.QueueEviction, "ttm", ms, ms), 2000*ms)
	open.Unfinished = true
	eviction := onRow(gpuA, "stalls: evictions", "queue_eviction: ttm (unfinished)", ms, 2001*ms)
	const words = "evicted (ttm) for 2.00 s, no restore seen"
	checkSlices(t, load(t, open), eviction, onRow(gpuA, "stalled", words, ms, 2001*ms))
	checkSlices(t, load(t, byDriver(event.PageFault, "", 5*ms, 6*ms), open), eviction,
		onRow(gpuA, "stalls: faults", "page_fault", 5*ms, 6*ms),
		onRow(gpuA, "stalled", words+"; in all 1 queue eviction (ttm), 1 page fault: stalled 2.00 s", ms, 2001*ms))
}
