package python

import (
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// name is xpu_timer's for a collection.
const name = "GC"

// patience is how many runs of the collector may leave its totals alone before they are taken to be
// kept elsewhere.
const patience = 64

var countsUnknown = record.NoteInfo{
	Code: "python_gc_counts",
	Message: "this Python keeps its collector's totals in an unknown place, so collections have no counts, " +
		"and from 3.13 on automatic ones are missed",
	Cure: "use a release build of CPython",
}

// A collector pairs the starts and ends of collections.
type collector struct {
	process *job.Process
	open    map[uint32]collection
	// counted says that the totals have been seen to work. Until then, uncounted is the number of runs.
	counted   bool
	uncounted int
}

type collection struct {
	event  *job.Pending
	before totals
}

// totals are what gc.get_stats() would return.
type totals struct {
	of    [record.Generations]struct{ collections, collected, uncollectable uint64 }
	known bool
}

func totalsIn(h job.Hit) totals {
	t := totals{known: true}
	for generation := range t.of {
		get := func(f record.Field) uint64 {
			value, ok := h.Get(record.Field(generation)*record.GCStride + f)
			t.known = t.known && ok
			return value
		}
		of := &t.of[generation]
		of.collections, of.collected, of.uncollectable = get(record.GCCollections), get(record.GCCollected), get(record.GCUncollectable)
	}
	return t
}

// since returns what was added to the totals, if that is exactly one collection. Memory that holds
// anything else does not change in this way.
func (t totals) since(before totals) (c event.Collection, ok bool) {
	for generation, now := range t.of {
		was := before.of[generation]
		if now == was {
			continue
		}
		if ok || now.collections != was.collections+1 || now.collected < was.collected || now.uncollectable < was.uncollectable {
			return event.Collection{}, false
		}
		c.Generation, ok = event.Some(generation), true
		c.Collected, c.Uncollectable = event.Some(now.collected-was.collected), event.Some(now.uncollectable-was.uncollectable)
	}
	return c, ok && t.known && before.known
}

func (c *collector) start(h job.Hit) {
	// A finalizer has called gc.collect(), or an end was missed. The probes now await only the new call's.
	c.abandon(h.On.ID)
	if len(c.open) >= maxOpen {
		c.abandonAll()
	}
	if h.OrZero(record.GCBusy) == 1 {
		return
	}
	e := c.process.NewEvent(event.KindGC, name, h)
	e.Collection = &event.Collection{}
	if asked := h.Int(record.GCGeneration); 0 <= asked.Value && asked.Value < record.Generations {
		e.Collection.Generation = asked
	}
	c.open[h.On.ID] = collection{e, totalsIn(h)}
}

func (c *collector) end(h job.Hit) {
	begun, ok := c.open[h.On.ID]
	e := begun.event
	if !ok || e.Time != int64(h.OrZero(record.GCStarted)) {
		return
	}
	delete(c.open, h.On.ID)
	after := totalsIn(h)
	if counts, ok := after.since(begun.before); ok {
		*e.Collection, c.counted = counts, true
	} else {
		if c.uncounted++; c.uncounted == patience && !c.counted {
			c.process.Note(countsUnknown)
		}
		if after.known && after == begun.before && !e.Collection.Generation.OK {
			return // the collector was left to choose a generation, and none was due
		}
	}
	e.HostDuration = event.Some(h.Time() - e.Time)
	c.process.Emit(e)
}

// abandon emits a thread's open collection without a duration.
func (c *collector) abandon(thread uint32) {
	if begun, ok := c.open[thread]; ok {
		delete(c.open, thread)
		c.process.Emit(begun.event)
	}
}

func (c *collector) abandonAll() {
	for _, thread := range threadsOf(c.open) {
		c.abandon(thread)
	}
}

func (c *collector) finish() {
	for _, begun := range c.open {
		c.process.MarkUnfinished(begun.event)
	}
	c.abandonAll()
}
