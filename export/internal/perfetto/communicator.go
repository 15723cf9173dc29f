package perfetto

import (
	"fmt"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

type commKey struct {
	process, handle, hash uint64
	rank                  int
}

// commKeyOf goes without the handle where it can, since NCCL gives a profiler plugin none.
func commKeyOf(p *process, c *event.Communicator) commKey {
	if c.Hash.OK && c.Rank.OK {
		return commKey{process: p.uuid, hash: c.Hash.Value, rank: c.Rank.Value}
	}
	return commKey{process: p.uuid, handle: c.Handle, hash: c.Hash.Value}
}

// A communicator has a row for its collectives, and two counters.
type communicator struct {
	row            flatRow
	algorithm, bus bandwidth
}

func (w *Writer) retireCommunicator(c *communicator) {
	c.algorithm.draw(w.enc)
	c.bus.draw(w.enc)
}

// drawCollective draws a collective on both the host and its communicator.
func (w *Writer) drawCollective(p *process, e *event.Event) {
	comm := e.Comm
	if comm == nil {
		comm = &event.Communicator{}
	}
	key := commKeyOf(p, comm)
	c, isNew := w.comms.get(key)
	if isNew {
		c.row = flatRow{name: commName(comm), parent: p.uuid}
	}

	w.enc.args.set(e, &shownByTrack)
	var flow uint64
	if hasOwnCall(e) {
		flow = w.newLaunchFlow(e)
		w.drawCall(p, e, flow)
	}

	span := slice{kind: e.Kind, name: nameOf(e), mark: timingMark(e.Span.Timing), flowEnd: flow}
	span.start, span.end = extent(e)
	if e.Collective != nil {
		span.flow = matchFlow(e.Collective.Match)
	}
	if e.Span.Timing == event.Bound {
		c.row.shortenIfCrowded(&span)
	}
	p.slices++
	c.row.draw(w.enc, &span)

	w.addBandwidths(c, e)
	if w.Channels && e.Collective != nil && e.Collective.Timed != nil {
		w.drawChannels(p, key, c, e)
	}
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
