package smi

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/event"
)

var gpu1 = event.Agent{Index: 1, Handle: 0x55d0}

// logLines holds what follows the prefix, for lines at time 7.
var logLines = map[string]Line{
	"7 MIGRATE_START PREFETCH CPU->GPU1(0x55d0) [0x7f0000000000, 0x7f00001fffff]":              {Kind: MigrateStart, GPU: gpu1, To: gpu1, Address: page, Bytes: some(2 << 20), Trigger: "prefetch"},
	"7 MIGRATE_END PAGEFAULT_CPU GPU1(0x55d0)->CPU [0x7f0000000000, 0x7f013fffffff] ERROR -12": {Kind: MigrateEnd, GPU: gpu1, From: gpu1, Address: page, Bytes: some(5 << 30), Trigger: "cpu_fault", Error: -12},
	"7 PAGE_FAULT_START Write GPU1(0x55d0) 139637976727552":                                    {Kind: PageFaultStart, GPU: gpu1, Address: page, Access: "write"},
	"7 PAGE_FAULT_END Map GPU1(0x55d0) 139637976727552":                                        {Kind: PageFaultEnd, GPU: gpu1, Address: page, Outcome: "mapped"},
	"7 QUEUE_EVICTION CRIU_RESTORE GPU(kfd:b26e)":                                              {Kind: QueueEviction, GPU: gpu, Trigger: "criu_restore"},
	"7 QUEUE_EVICTION UNKNOWN GPU1(0x55d0)":                                                    {Kind: QueueEviction, GPU: gpu1, Trigger: "unknown"},
	"7 QUEUE_RESTORE UNKNOWN GPU1(0x55d0)":                                                     {Kind: QueueRestore, GPU: gpu1},
	"7 QUEUE_RESTORE_RESCHEDULED UNKNOWN GPU1(0x55d0)":                                         {Kind: Rescheduled, GPU: gpu1},
	"7 UNMAP_FROM_GPU MMU_NOTIFY GPU1(0x55d0) [(nil), 0xfff]":                                  {Kind: Unmap, GPU: gpu1, Address: some(0), Bytes: some(4096), Trigger: "mmu_notify"},
	"7 UNMAP_FROM_GPU UNMAP_FROM_CPU GPU1(0x55d0) [0x7f0000000000, 0x7effffffffff]":            {Kind: Unmap, GPU: gpu1, Address: page, Trigger: "cpu_unmap"},
	"7 DROPPED 12":      {Kind: Dropped, Count: some(12)},
	"7 DROPPED UNKNOWN": {Kind: Dropped},
}

func TestEveryShapeOfTheLogIsReadAndWritten(t *testing.T) {
	for text, want := range logLines {
		want.Time = event.Some[int64](7)
		if diff := cmp.Diff(want, parseLog(text)); diff != "" {
			t.Errorf("%q: %s", text, diff)
		}
		if diff := cmp.Diff("ROCr HMM event: "+text+"\n", string(AppendLog(nil, &want))); diff != "" {
			t.Error(diff)
		}
	}
}

func TestTheCauseThatROCrGivesARestoreIsNotBelieved(t *testing.T) {
	for _, text := range []string{"7 QUEUE_RESTORE SVM GPU1(0x55d0)", "7 QUEUE_RESTORE GPU1(0x55d0)"} {
		if diff := cmp.Diff(Line{Kind: QueueRestore, Time: event.Some[int64](7), GPU: gpu1}, parseLog(text)); diff != "" {
			t.Errorf("%q: %s", text, diff)
		}
	}
}
