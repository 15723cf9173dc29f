package perfetto

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/stall"
	"github.com/gtrace/gtrace/internal/text"
)

// A gpuRowKey names one of the rows of an AMD GPU.
type gpuRowKey struct {
	process    uint64
	gpu, title string
	queue      event.Optional[uint64]
}

// gpuRow returns a row whose name starts with its GPU's. The UI sorts a process's rows by name, so
// the titles settle the order: copies, driver events, queues, and right below those their stalls.
func (w *Writer) gpuRow(p *process, gpu, title string, queue event.Optional[uint64]) *flatRow {
	row, isNew := w.gpuRows.get(gpuRowKey{p.uuid, gpu, title, queue})
	if isNew {
		*row = flatRow{name: gpuRowName(gpu, numbered(title, queue)), parent: p.uuid}
	}
	return row
}

func gpuRowName(gpu, title string) string {
	// A log names a GPU "GPU0".
	if !strings.HasPrefix(gpu, "GPU") {
		gpu = "GPU " + cmp.Or(gpu, "unknown")
	}
	return text.Valid(joinName(gpu, title))
}

func numbered(title string, n event.Optional[uint64]) string {
	if !n.OK {
		return title
	}
	return title + " " + strconv.FormatUint(n.Value, 10)
}

// drawPacket draws a kernel or a barrier on its queue, under its own name however it was timed.
func (w *Writer) drawPacket(p *process, e *event.Event) {
	p.hasQueues = true
	if e.Kind == event.KindBarrier && e.Span.Timing == event.Untimed && e.TID != 0 {
		w.drawHostOnly(p, e)
		return
	}
	w.drawNamedWork(p, e, w.gpuRow(p, e.GPU, "queue", event.Some(e.Packet.Queue)))
}

// isROCrCopy goes by the name, since a copy's ends may be unknown.
func isROCrCopy(e *event.Event) bool {
	return e.Kind == event.KindCopy && strings.HasPrefix(e.Name, "hsa_")
}

// drawEngineCopy draws a copy on AMD, which goes through no queue of the job's.
func (w *Writer) drawEngineCopy(p *process, e *event.Event) {
	if e.Span.Timing == event.Untimed && e.HostDuration.OK {
		w.drawHostOnly(p, e)
		return
	}
	w.drawNamedWork(p, e, w.gpuRow(p, e.GPU, "copies", event.Optional[uint64]{}))
}

func (w *Writer) drawNamedWork(p *process, e *event.Event, row *flatRow) {
	w.enc.args.set(e, &shownByTrack)
	span := slice{kind: e.Kind, name: nameOf(e)}
	if e.Kind == event.KindCopy && e.Direction != "" {
		span.name = e.Direction
	}
	span.start, span.end = extent(e)
	if e.TID != 0 {
		span.flowEnd = w.newLaunchFlow(e)
		w.drawCall(p, launchOf(e), span.flowEnd)
	}
	if e.Span.Timing != event.Device && e.Kind != event.KindBarrier {
		span.mark = timingMark(e.Span.Timing)
	}
	if stall.HoldsQueue(e) {
		span.mark = markObserved | markUnfinished
	}
	if e.Span.Timing == event.Bound {
		span.mark = markAtMost
		row.shortenIfCrowded(&span)
	}
	p.slices++
	row.draw(w.enc, &span)
}

// launchOf returns e as its thread saw it: the launch of a packet that never ended did return.
func launchOf(e *event.Event) *event.Event {
	if !stall.HoldsQueue(e) {
		return e
	}
	launch := *e
	launch.Unfinished, launch.HostDuration = false, event.Optional[int64]{}
	return &launch
}
