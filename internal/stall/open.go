package stall

import (
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

// longOpen is more than a stall that merely straddles the end of a trace usually takes.
const longOpen = int64(100 * time.Millisecond)

// Open is the longest of some stalls that had no end when the trace ended.
type Open struct {
	Cause       Cause
	Nanoseconds int64
}

// Add looks at a stall.
func (o *Open) Add(e *event.Event) {
	if e.Unfinished && e.HostDuration.Value > o.Nanoseconds {
		*o = Open{CauseOf(e), e.HostDuration.Value}
	}
}

// Matters reports whether o is long, or makes up most of the time for which its GPU was stalled.
func (o Open) Matters(stalled int64) bool {
	return o.Nanoseconds >= longOpen || o.Nanoseconds > stalled/2
}

// String returns words such as "evicted (ttm) for 2.00 s, no restore seen".
func (o Open) String() string {
	what, missing := "in a page fault", "end"
	switch o.Cause.Name {
	case event.QueueEviction:
		what, missing = "evicted", "restore"
	case event.Migrate:
		what = "migrating" + o.Cause.Where()
	}
	if o.Cause.Trigger != "" {
		what += " (" + o.Cause.Trigger + ")"
	}
	return what + " for " + text.Duration(o.Nanoseconds) + ", no " + missing + " seen"
}
