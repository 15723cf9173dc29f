package xputimer

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/event"
)

// between takes microseconds.
func between(e event.Event, start, end int64, replayed bool) event.Event {
	e.Span.Start, e.Span.Duration, e.Replayed = epoch+1000*start, 1000*(end-start), replayed
	if e.Collective != nil {
		e.Collective.Timed = &event.ChannelTimes{}
	}
	return e
}

func TestTheAgentsTimesCountOnce(t *testing.T) {
	node := work(event.KindKernel, "ncclDevKernel", 2, event.Device)
	memset := work(event.KindMemset, "memset", 0, event.Device)
	memset.Bytes = event.Some[uint64](64)
	hung := work(event.KindGraph, "replay", 0, event.Untimed)
	hung.Time++
	ranks, remarks := export(t,
		between(work(event.KindKernel, "ncclDevKernel", 1, event.Device), 0, 100, false),
		between(collective("AllReduce", 1, event.Device), 50, 90, false),
		between(collective("AllGather", 1, event.Device), 10, 50, false),
		between(collective("Broadcast", 1, event.Device), 80, 95, false),
		between(memset, 100, 102, false),
		work(event.KindGraph, "replay", 0, event.Untimed),
		between(node, 200, 300, true), between(collective("Reduce", 0, event.Device), 210, 290, true),
		between(collective("Reduce", 0, event.Device), 310, 390, true), between(node, 300, 400, true),
		between(node, 400, 500, true),
		hung,
	)
	var got []string
	for _, r := range ranks[0].Records {
		got = append(got, fmt.Sprintf("%s %d+%d", strings.TrimSuffix(strings.TrimPrefix(r.Name, prefix), "_fp32_size_1000"), r.Start-epoch/1000, r.Duration))
	}
	slices.Sort(got)
	check(t, []string{"AllGather 10+40", "AllReduce 50+40", "Reduce 210+80", "Reduce 310+80", "memset_size_64 100+2", "ncclDevKernel 400+100"}, got)
	check(t, "left out, with no measured duration: 1 graph\n"+
		"left out, since the record of the first in the same kernel has the time: 1 collective", remarks)
}
