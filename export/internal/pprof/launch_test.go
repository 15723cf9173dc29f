package pprof

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/event"
)

func between(kind event.Kind, name string, launch uint64, start, end int64) event.Event {
	e := work(kind, name, launch, event.Device, end-start)
	e.Span.Start = start
	return e
}

func inReplay(e event.Event) event.Event {
	e.Replayed = true
	return e
}

func TestGPUTimeCountsOnce(t *testing.T) {
	node := inReplay(between(event.KindKernel, "ncclDevKernel", 1, 100, 200))
	reduce := inReplay(between(event.KindCollective, "AllReduce", 0, 110, 160))
	gather := inReplay(between(event.KindCollective, "AllGather", 0, 150, 190))
	later := inReplay(between(event.KindCollective, "AllReduce", 0, 300, 305))
	elsewhere := reduce
	elsewhere.Process = &event.Process{ID: event.ProcessID{PID: 11}}
	for name, c := range map[string]struct {
		events []event.Event
		want   map[string]int64
	}{
		"in turn, and out of order": {[]event.Event{
			between(event.KindKernel, "nccl", 1, 100, 200),
			between(event.KindCollective, "AllReduce", 1, 150, 195), between(event.KindCollective, "AllGather", 1, 110, 150),
			between(event.KindMemset, "memset", 0, 200, 203),
		}, map[string]int64{"nccl": 15, "AllReduce": 45, "AllGather": 40, "memset": 3}},
		"overlapping": {[]event.Event{
			between(event.KindKernel, "nccl", 1, 100, 200),
			between(event.KindCollective, "Send", 1, 100, 150), between(event.KindCollective, "Recv", 1, 120, 190),
			between(event.KindCollective, "Send", 1, 130, 140),
			{Kind: event.KindProcess, Process: rank0},
		}, map[string]int64{"nccl": 10, "Send": 20, "Recv": 40, fusedName: 30}},
		"replayed without nodes":  {[]event.Event{reduce, gather, later}, map[string]int64{"AllReduce": 45, "AllGather": 30, fusedName: 10}},
		"replayed after the node": {[]event.Event{node, reduce, gather}, map[string]int64{"ncclDevKernel": 100}},
		"replayed before it":      {[]event.Event{reduce, gather, later, node}, map[string]int64{"ncclDevKernel": 100}},
		"in another process":      {[]event.Event{node, elsewhere}, map[string]int64{"ncclDevKernel": 100, "AllReduce": 50}},
	} {
		_, values := parse(t, encode(t, c.events...))
		got := map[string]int64{}
		for leaf, v := range values {
			if v[gpuTime] != 0 {
				got[leaf] = v[gpuTime]
			}
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
