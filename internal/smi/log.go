package smi

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gtrace/gtrace/internal/event"
)

const (
	logPrefix = "ROCr HMM event:"
	// logErrorPrefix starts the line for a read of the stream that failed.
	logErrorPrefix = "ROCr HMM event error:"
)

// logNames has the kinds that the log holds. ROCr has no name for the last two.
var logNames = [...]string{
	MigrateStart:   "MIGRATE_START",
	MigrateEnd:     "MIGRATE_END",
	PageFaultStart: "PAGE_FAULT_START",
	PageFaultEnd:   "PAGE_FAULT_END",
	QueueEviction:  "QUEUE_EVICTION",
	QueueRestore:   "QUEUE_RESTORE",
	Unmap:          "UNMAP_FROM_GPU",
	Dropped:        "DROPPED",
	Rescheduled:    "QUEUE_RESTORE_RESCHEDULED",
}

// AppendLog appends a line as ROCr's log has it, with its newline. A kind that the log does not
// hold adds nothing.
func AppendLog(b []byte, l *Line) []byte {
	if logNames[l.Kind] == "" {
		return b
	}
	b = fmt.Appendf(b, "%s %d %s ", logPrefix, l.Time.Value, logNames[l.Kind])
	switch l.Kind {
	case MigrateStart, MigrateEnd:
		b = fmt.Appendf(b, "%s %s->%s %s", migrateTriggers.word(l.Trigger), agentText(l.From), agentText(l.To), rangeText(l))
		if l.Error != 0 {
			b = fmt.Appendf(b, " ERROR %d", l.Error)
		}
	case PageFaultStart:
		b = fmt.Appendf(b, "%s %s %d", either(l.Access == Write, "Write", "Read"), agentText(l.GPU), l.Address.Value)
	case PageFaultEnd:
		b = fmt.Appendf(b, "%s %s %d", either(l.Outcome == Migrated, "Migration", "Map"), agentText(l.GPU), l.Address.Value)
	case QueueEviction, QueueRestore, Rescheduled:
		b = fmt.Appendf(b, "%s %s", evictionTriggers.word(l.Trigger), agentText(l.GPU))
	case Unmap:
		b = fmt.Appendf(b, "%s %s %s", unmapTriggers.word(l.Trigger), agentText(l.GPU), rangeText(l))
	case Dropped:
		b = append(b, either(l.Count.OK, strconv.FormatUint(l.Count.Value, 10), unknownWord)...)
	}
	return append(b, '\n')
}

func either(first bool, a, b string) string {
	if first {
		return a
	}
	return b
}

func agentText(a event.Agent) string {
	switch {
	case a.Handle != 0:
		return fmt.Sprintf("GPU%d(%#x)", a.Index, a.Handle)
	case a.ID != 0:
		return fmt.Sprintf("GPU(kfd:%x)", a.ID)
	}
	return "CPU"
}

// rangeText gives a range of unknown size as ROCr did: ending before it starts.
func rangeText(l *Line) string {
	return "[" + pointerText(l.Address.Value) + ", " + pointerText(l.Address.Value+l.Bytes.Value-1) + "]"
}

func pointerText(p uint64) string { return either(p == 0, "(nil)", "0x"+strconv.FormatUint(p, 16)) }

// parseLog reads what follows logPrefix. A line of an unknown name or shape is Unknown, and has its
// Time if that could be read.
func parseLog(text string) Line {
	text = strings.TrimSpace(text)
	c := cursor{rest: text}
	time := c.decimal(timeBits)
	c.expect(" ")
	name := c.word()
	if c.more(); c.failed {
		return Line{Text: text}
	}
	l := Line{Kind: Kind(max(slices.Index(logNames[:], name), 0))}
	if logDetail(&l, &c); l.Kind == Unknown || !c.matched() {
		l = Line{Text: text}
	}
	l.Time = event.Some(int64(time))
	return l
}

func logDetail(l *Line, c *cursor) {
	switch l.Kind {
	case MigrateStart, MigrateEnd:
		l.Trigger = migrateTriggers.byWord(cause(c))
		from := agent(c)
		c.expect("->")
		l.setEnds(from, agent(c))
		if byteRange(l, c); l.Kind == MigrateEnd && c.more() {
			c.expect("ERROR ")
			l.Error = c.signed()
		}
	case PageFaultStart:
		word := cause(c)
		c.require(word == "Write" || word == "Read")
		l.Access = either(word == "Write", Write, Read)
		faultPlace(l, c)
	case PageFaultEnd:
		word := cause(c)
		c.require(word == "Migration" || word == "Map")
		l.Outcome = either(word == "Migration", Migrated, Mapped)
		faultPlace(l, c)
	case QueueEviction:
		l.Trigger = evictionTriggers.byWord(cause(c))
		l.GPU = agent(c)
	case QueueRestore, Rescheduled:
		// The driver gives no cause. ROCr makes one up, or in later releases leaves it out.
		if strings.ContainsAny(c.rest, blanks) {
			cause(c)
		}
		l.GPU = agent(c)
	case Unmap:
		l.Trigger = unmapTriggers.byWord(cause(c))
		l.GPU = agent(c)
		byteRange(l, c)
	case Dropped:
		if !c.take(unknownWord) {
			l.Count = event.Some(c.decimal(64))
		}
	}
}

func cause(c *cursor) string {
	word := c.word()
	c.expect(" ")
	return word
}

func agent(c *cursor) (a event.Agent) {
	switch {
	case c.take("CPU"):
		return a
	case c.take("GPU(kfd:"):
		a = gpuByID(c)
	default:
		c.expect("GPU")
		a.Index = uint32(c.decimal(32))
		c.expect("(")
		a.Handle = pointer(c)
	}
	c.expect(")")
	c.require(a.ID != 0 || a.Handle != 0)
	return a
}

func faultPlace(l *Line, c *cursor) {
	l.GPU = agent(c)
	c.expect(" ")
	l.Address = event.Some(c.decimal(64))
}

func byteRange(l *Line, c *cursor) {
	c.expect(" [")
	first := pointer(c)
	c.expect(", ")
	size := pointer(c) + 1 - first
	c.expect("]")
	c.require(first+size >= first)
	// ROCr holds a size in 32 bits, so any multiple of 4 GiB comes out as 0.
	l.Address, l.Bytes = event.Some(first), event.Optional[uint64]{Value: size, OK: size != 0}
}

func pointer(c *cursor) uint64 {
	if c.take("(nil)") {
		return 0
	}
	c.expect("0x")
	return c.hex(64)
}
