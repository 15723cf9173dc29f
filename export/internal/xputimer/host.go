package xputimer

import (
	"cmp"

	"github.com/gtrace/gtrace/internal/event"
)

const (
	// gcName makes the reader show the counts of a collection, as 0 where there are none.
	gcName         = "GC"
	dataLoaderName = "torch.utils.data.dataloader@_BaseDataLoaderIter@__next__"
)

func hasReturned(e *event.Event) bool { return e.HostDuration.OK && !e.Unfinished }

func (w *Writer) addHostSpan(e *event.Event) {
	line := w.timelineOf(e)
	line.usesGPU = line.usesGPU || e.Kind == event.KindWait
	if !hasReturned(e) {
		w.tally.leaveOut(e)
		return
	}
	n := w.count(line, name{hostSpanName(e), true})
	m := w.record[:0].uint(hostStart, micros(e.Time)).uint32(hostDuration, length(e.HostDuration.Value)).
		string(hostName, n.text).uint32(hostCount, n.count)
	if c := e.Collection; hasCounts(e) {
		w.details = w.details[:0].uint32(gcCollected, c.Collected.Value).uint32(gcUncollectable, c.Uncollectable.Value)
		m = m.nested(hostGC, w.details)
	}
	w.append(line, fileHostTraces, m)
}

func hasCounts(e *event.Event) bool {
	return e.Kind == event.KindGC && e.Collection != nil && e.Collection.Collected.OK && e.Collection.Uncollectable.OK
}

func hostSpanName(e *event.Event) string {
	s := jobName(e)
	switch {
	case hasCounts(e):
		return gcName
	case e.Kind == event.KindGC:
		return gcName + " (counts unknown)"
	case e.Name == event.DataLoader && e.Sampled:
		s = dataLoaderName
	case s == gcName:
		s += " (range)"
	}
	if e.Sampled {
		s += " (sampled)"
	}
	return s
}

var copyDirections = map[string]string{"HtoH": "H2H", "HtoD": "H2D", "DtoH": "D2H", "DtoD": "D2D", "PtoP": "D2D"}

func (w *Writer) addCopy(e *event.Event) {
	if hasReturned(e) {
		w.addHostSpan(e)
	}
	if !w.admits(e) {
		return
	}
	t := trace{kind: typeMemory, name: jobName(e)}
	direction := cmp.Or(copyDirections[e.Direction], "unknown")
	// The reader would work out a bandwidth from an estimate, or from a size of 0.
	if e.Span.Timing == event.Device && e.Bytes.OK {
		w.details = w.details[:0].uint(memoryBytes, e.Bytes.Value).string(memoryDirection, direction)
		t.field, t.details = traceMemory, w.details
	} else {
		t.name += "_" + direction + sizeSuffix(e)
	}
	w.addTrace(e, t)
}

// addMemset puts the size in the name, since the reader takes memory details for a copy's or an allocation's.
func (w *Writer) addMemset(e *event.Event) {
	if w.admits(e) {
		w.addTrace(e, trace{kind: typeMemory, name: jobName(e) + sizeSuffix(e)})
	}
}

func (w *Writer) addAllocation(e *event.Event) {
	w.timelineOf(e).usesGPU = true
	if !hasReturned(e) {
		w.tally.leaveOut(e)
		return
	}
	t := trace{kind: typeMemory, name: jobName(e), onHost: true}
	if e.Bytes.OK {
		w.details = w.details[:0].uint(memoryBytes, e.Bytes.Value)
		t.field, t.details = traceMemory, w.details
	}
	w.addTrace(e, t)
}
