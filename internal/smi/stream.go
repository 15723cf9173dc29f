package smi

import (
	"strings"

	"github.com/gtrace/gtrace/internal/event"
)

// Two ids have each been given two meanings.
const (
	idProcessStartOrDropped = 0xc
	idDroppedOrRescheduled  = 0xe
)

// A Stream says how to read the lines of the driver's SMI stream.
type Stream struct {
	PageSize uint64
	// IsGPU reports whether a GPU is known to have an id. It tells a rescheduled restore from a
	// count of dropped lines, which share an id and a shape.
	IsGPU func(id uint32) bool
}

// Parse reads one line. One of an unknown id or shape is Unknown, and has its Time and PID if it
// starts as most lines do.
func (s Stream) Parse(text string) Line {
	// Linux 6.12 ends a restore with a NUL.
	text = strings.TrimSpace(strings.ReplaceAll(text, "\x00", ""))
	c := cursor{rest: text}
	id := c.hex(32)
	c.expect(" ")

	timed := c
	time := timed.decimal(timeBits)
	timed.expect(" -")
	pid := timed.decimal(31)
	if timed.more(); !timed.failed {
		l := s.timed(id, &timed)
		if l.Kind == Unknown || !timed.matched() {
			l = Line{Text: text}
		}
		l.Time, l.PID = event.Some(int64(time)), int(pid)
		return l
	}
	if l := untimed(id, &c); l.Kind != Unknown && c.matched() {
		return l
	}
	return Line{Text: text}
}

func untimed(id uint64, c *cursor) (l Line) {
	if id > uint64(ProcessEnd) {
		return l
	}
	switch l.Kind = Kind(id); l.Kind {
	case VMFault:
		l.TID = int(c.hex(31))
		c.expect(":")
		l.Text = c.remainder()
	case ThermalThrottle:
		l.Mask = c.hex(64)
		c.expect(":")
		l.Count = event.Some(c.hex(64))
	case PreReset, PostReset:
		l.Count = event.Some(c.hex(32))
		c.more()
		l.Text = c.remainder()
	case ProcessStart, ProcessEnd:
		l.TID = int(c.hex(31))
		c.more()
		l.Text = c.remainder()
	default:
		l.Kind = Unknown
	}
	return l
}

func (s Stream) timed(id uint64, c *cursor) (l Line) {
	if id == idProcessStartOrDropped || id == idDroppedOrRescheduled {
		return s.droppedOrRescheduled(id, c)
	}
	if id > uint64(Unmap) {
		return l
	}
	switch l.Kind = Kind(id); l.Kind {
	case MigrateStart, MigrateEnd:
		s.migration(&l, c)
	case PageFaultStart, PageFaultEnd:
		s.pageFault(&l, c)
	case QueueEviction:
		l.GPU = gpuByID(c)
		l.Trigger = numbered(evictionTriggers, c)
	case QueueRestore:
		if l.GPU = gpuByID(c); c.more() && !c.take("0") {
			c.expect("R")
			l.Kind = Rescheduled
		}
	case Unmap:
		s.pageRange(&l, c)
		l.GPU = gpuByID(c)
		l.Trigger = numbered(unmapTriggers, c)
	default:
		l.Kind = Unknown
	}
	return l
}

func (s Stream) migration(l *Line, c *cursor) {
	s.pageRange(l, c)
	from := gpuByID(c)
	c.expect("->")
	l.setEnds(from, gpuByID(c))
	if l.Kind == MigrateStart {
		// The range's prefetch and preferred locations are settings, and no part of the event.
		c.expect(" ")
		gpuByID(c)
		c.expect(":")
		gpuByID(c)
	}
	l.Trigger = numbered(migrateTriggers, c)
	if l.Kind == MigrateEnd && c.more() {
		l.Error = c.signed()
	}
}

func (s Stream) pageFault(l *Line, c *cursor) {
	c.expect("@")
	l.Address = event.Some(c.pages(s.PageSize))
	c.expect("(")
	l.GPU = gpuByID(c)
	c.expect(") ")
	switch start := l.Kind == PageFaultStart; {
	case start && c.take("W"):
		l.Access = Write
	case start && c.take("R"):
		l.Access = Read
	case !start && c.take("M"):
		l.Outcome = Migrated
	case !start && c.take("U"):
		l.Outcome = Mapped
	default:
		c.failed = true
	}
}

func (s Stream) droppedOrRescheduled(id uint64, c *cursor) Line {
	if id == idDroppedOrRescheduled {
		asGPU := *c
		gpu := gpuByID(&asGPU)
		if asGPU.matched() && (strings.ContainsAny(c.rest, "abcdefABCDEF") || s.IsGPU(gpu.ID)) {
			*c = asGPU
			return Line{Kind: Rescheduled, GPU: gpu}
		}
	}
	return Line{Kind: Dropped, Count: event.Some(c.decimal(32))}
}

func (s Stream) pageRange(l *Line, c *cursor) {
	c.expect("@")
	l.Address = event.Some(c.pages(s.PageSize))
	c.expect("(")
	l.Bytes = event.Some(c.pages(s.PageSize))
	c.expect(") ")
	c.require(l.Address.Value+l.Bytes.Value >= l.Address.Value)
}

func gpuByID(c *cursor) event.Agent { return event.Agent{ID: uint32(c.hex(32))} }

func numbered(list triggers, c *cursor) string {
	c.expect(" ")
	return list.byNumber(c.decimal(32))
}
