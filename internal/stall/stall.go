// Package stall says when and why AMD's kernel driver held up a GPU. The summary and the Perfetto
// trace both use it, so that they agree.
package stall

import "github.com/gtrace/gtrace/internal/event"

// Is reports whether e held up its GPU for the length of its span. One whose end was not seen does
// not count, since the driver may have dropped the end.
func Is(e *event.Event) bool {
	if e.Kind != event.KindKFD || e.Span.Timing == event.Untimed || e.Unfinished {
		return false
	}
	return e.Name == event.Migrate || e.Name == event.PageFault || e.Name == event.QueueEviction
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
