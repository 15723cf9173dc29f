package nccl

import (
	"maps"
	"slices"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
)

// maxOpenGroups bounds the threads that have started a group and not ended it.
const maxOpenGroups = 4096

// A group runs from a thread's outermost ncclGroupStart to the matching ncclGroupEnd.
type group struct {
	event         *job.Pending
	depth         int
	number, issue uint64
}

func (d *Decoder) startGroup(h job.Hit) {
	if d.open[h.On.ID] == nil {
		if len(d.open) >= maxOpenGroups {
			d.Cancel()
		}
		d.groups++
		d.issues++
		g := &group{event: d.process.NewEvent(event.KindGroup, "ncclGroup", h), number: d.groups, issue: d.issues}
		g.event.Count = event.Some(uint64(0))
		d.open[h.On.ID] = g
	}
	d.open[h.On.ID].depth++
}

func (d *Decoder) joinGroup(c *call) {
	if g := d.open[c.thread.ID]; g != nil {
		g.event.Count.Value++
		c.issue, c.event.Collective.Group = g.issue, g.number
		return
	}
	d.issues++
	c.issue, c.ready = d.issues, true
}

func (d *Decoder) endGroup(h job.Hit) {
	g := d.open[h.On.ID]
	if g != nil && g.depth > 1 {
		g.depth--
		return
	}
	// If the group began before the attach, its calls looked as if they stood alone.
	d.issues++
	for _, c := range d.calls {
		if g == nil && c.thread == h.On || g != nil && c.issue == g.issue {
			c.issue, c.ready = d.issues, true
		}
	}
	if g != nil {
		delete(d.open, h.On.ID)
		d.process.Await(h, g.event, d.emitCall)
	}
}

// takeGroups returns the events of the open groups, in a repeatable order.
func (d *Decoder) takeGroups() (events []*job.Pending) {
	for _, thread := range slices.Sorted(maps.Keys(d.open)) {
		events = append(events, d.open[thread].event)
	}
	clear(d.open)
	return events
}
