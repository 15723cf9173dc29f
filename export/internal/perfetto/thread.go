package perfetto

import (
	"cmp"
	"strconv"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

type threadKey struct {
	process uint64
	tid     int
}

// drawCall draws the host's side of an event, with the start of an arrow if flow is not 0.
func (w *Writer) drawCall(p *process, e *event.Event, flow uint64) {
	row, isNew := w.threads.get(threadKey{p.uuid, e.TID})
	if isNew {
		*row = w.newThreadRow(p, e)
	}
	p.slices++
	row.draw(w.enc, &slice{
		start: e.Time, end: callEnd(e),
		kind: e.Kind, name: callName(e), mark: callMark(e), flow: flow,
	})
}

// hasOwnCall is false for a part of a replay, and for work that only the GPU's records tell of.
func hasOwnCall(e *event.Event) bool {
	return !e.Replayed && (e.TID != 0 || e.Span.Timing != event.Device)
}

// drawHostOnly draws a call that has nothing to show on the GPU.
func (w *Writer) drawHostOnly(p *process, e *event.Event) {
	w.enc.args.set(e, &shownByTrack)
	w.drawCall(p, e, 0)
}

func (w *Writer) newThreadRow(p *process, e *event.Event) nestedRow {
	t := track{uuid: w.enc.newUUID(), parent: p.uuid, name: "unknown thread"}
	title := t.name
	if e.TID != 0 {
		t.name, t.pid, t.tid = text.Valid(e.Thread), p.pid, int32(e.TID)
		if e.TID == p.ID.PID {
			// The UI puts the main thread first, and knows it by its tid.
			t.tid = p.pid
		}
		title = cmp.Or(t.name, "Thread") + " " + strconv.Itoa(int(t.tid))
	}
	w.enc.describe(t)
	return nestedRow{lanes: []nestedLane{{uuid: t.uuid}}, overflowName: title + " (more)"}
}

func callEnd(e *event.Event) int64 {
	if !e.HostDuration.OK {
		return e.Time
	}
	return e.Time + e.HostDuration.Value
}

// callName adds the user's line where that is what tells one stall from another.
func callName(e *event.Event) string {
	if e.Kind == event.KindWait || e.Kind == event.KindGC {
		if place := text.Place(text.UserFrame(e.Stack)); place != "" {
			return nameOf(e) + " · " + place
		}
	}
	return nameOf(e)
}

func nameOf(e *event.Event) string {
	if e.Name == "" {
		return e.Kind.String()
	}
	if e.Kind == event.KindCodeObject {
		return e.Name + " code object"
	}
	return e.Name
}
