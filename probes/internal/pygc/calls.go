package pygc

import (
	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

// A layout is what differs between minor versions, on amd64.
type layout struct {
	// totals is the offset of gc.generation_stats in a PyInterpreterState.
	totals int
	// checksBusy says that the collector itself finds out that it is already running, and not its callers.
	checksBusy bool
}

var layouts = map[int]layout{
	9:  {totals: 744},
	10: {totals: 744},
	11: {totals: 776},
	12: {totals: 240},
	13: {totals: 7528, checksBusy: true},
	14: {totals: 7528, checksBusy: true},
}

const (
	// interpreterInThread is the offset of interp in a PyThreadState.
	interpreterInThread = 16
	// The totals are 64 bits each, and the int named collecting follows them.
	totalCount = record.Generations * int(record.GCStride)
)

// call describes the collector, whose first arguments are the thread's state and a generation.
func (l layout) call() probe.Call {
	interpreter := probe.Arg(0).At(interpreterInThread, 8)
	start := probe.Fields{record.GCGeneration: probe.Arg(1).Int()}
	end := probe.Fields{record.GCStarted: probe.Entered}
	for i := range totalCount {
		total := interpreter.At(l.totals+8*i, 8)
		start[record.Field(i)], end[record.Field(i)] = total, total
	}
	if l.checksBusy {
		start[record.GCBusy] = interpreter.At(l.totals+8*totalCount, 4)
	}
	return probe.Call{
		Symbol: "Python's garbage collector",
		Entry:  &probe.Record{Kind: record.GCStart, Fields: start},
		Return: &probe.Record{Kind: record.GCEnd, Fields: end},
	}
}
