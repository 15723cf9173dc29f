package perfetto

import (
	"fmt"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

type commKey struct{ process, handle, hash uint64 }

// drawCollective draws a collective on both the host and its communicator.
func (w *Writer) drawCollective(p *process, e *event.Event) {
	comm := e.Comm
	if comm == nil {
		comm = &event.Communicator{}
	}
	row, isNew := w.comms.get(commKey{p.uuid, comm.Handle, comm.Hash.Value})
	if isNew {
		*row = flatRow{name: commName(comm), parent: p.uuid}
	}

	w.enc.args.set(e, &shownByTrack)
	flow := w.newLaunchFlow(e)
	w.drawCall(p, e, flow)

	span := slice{kind: e.Kind, name: nameOf(e), mark: timingMark(e.Span.Timing), flowEnd: flow}
	span.start, span.end = extent(e)
	if e.Collective != nil {
		span.flow = matchFlow(e.Collective.Match)
	}
	if e.Span.Timing == event.Bound {
		row.shortenIfCrowded(&span)
	}
	p.slices++
	row.draw(w.enc, &span)
}

// commName always holds the hash or the handle: the UI merges rows that have the same name, and a
// job may give one name to several communicators.
func commName(c *event.Communicator) string {
	id := "unknown"
	if c.Hash.OK {
		id = fmt.Sprintf("%016x", c.Hash.Value)
	} else if c.Handle != 0 {
		id = fmt.Sprintf("%#x", c.Handle)
	}
	name := "NCCL " + id
	if c.Name != "" {
		name = joinName("NCCL "+c.Name, id)
	}
	if c.Rank.OK && c.Ranks.OK {
		name = joinName(name, fmt.Sprintf("rank %d of %d", c.Rank.Value, c.Ranks.Value))
	}
	return text.Valid(name)
}
