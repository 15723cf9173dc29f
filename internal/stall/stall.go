// Package stall says when and why an AMD GPU was held up. The summary and the Perfetto trace both
// use it, so that they agree.
package stall

import "github.com/gtrace/gtrace/internal/event"

// Is reports whether e held up its GPU for a known time, which Extent gives. One whose end was not
// seen counts only if it may still have been going on when the trace ended.
func Is(e *event.Event) bool {
	if e.Kind != event.KindKFD || e.Unfinished && !e.HostDuration.OK || !e.Unfinished && e.Span.Timing == event.Untimed {
		return false
	}
	return e.Name == event.Migrate || e.Name == event.PageFault || e.Name == event.QueueEviction
}

// Extent returns when a stall began and ended. An unfinished one lasts as long as the trace.
func Extent(e *event.Event) (start, end int64) {
	if e.Unfinished {
		return e.Time, e.Time + e.HostDuration.Value
	}
	return e.Span.Start, e.Span.End()
}

// HoldsQueue reports whether e is the kernel or barrier at the head of its queue as the trace ends.
// Its HostDuration is then the time since its launch, and not that of a call.
func HoldsQueue(e *event.Event) bool {
	return e.Unfinished && e.Packet != nil && e.Span.Timing == event.Observed
}

// Failed reports whether the driver gave an error for e.
func Failed(e *event.Event) bool {
	return e.Driver != nil && e.Driver.Error.Value != 0
}

// Bytes returns the size of e, or 0 unless it is known to have succeeded.
func Bytes(e *event.Event) uint64 {
	if e.Unfinished || Failed(e) {
		return 0
	}
	return e.Bytes.Value
}

// A Cause is what the driver did, and why.
type Cause struct {
	Name string
	// Direction is "HtoD", "DtoH" or "PtoP" for a migration, as for a copy.
	Direction string
	Trigger   string
}

// CauseOf returns the cause of any kfd event.
func CauseOf(e *event.Event) Cause {
	c := Cause{Name: e.Name}
	if e.Driver != nil {
		c.Trigger = e.Driver.Trigger
	}
	switch {
	case e.To == event.Host:
		c.Direction = "DtoH"
	case e.From == event.Host:
		c.Direction = "HtoD"
	case e.From != "" && e.To != "":
		c.Direction = "PtoP"
	}
	return c
}

var directionWords = map[string]string{"HtoD": " to GPU", "DtoH": " to host", "PtoP": " between GPUs"}

// Where returns words such as " to host", or "" for what is not a migration.
func (c Cause) Where() string { return directionWords[c.Direction] }

// String returns words such as "migrate to host: cpu_fault".
func (c Cause) String() string {
	if c.Trigger == "" {
		return c.Name + c.Where()
	}
	return c.Name + c.Where() + ": " + c.Trigger
}
