package stall

import (
	"cmp"
	"slices"

	"github.com/gtrace/gtrace/internal/event"
)

// maxCauses is more than the driver has.
const maxCauses = 32

// Causes sums stalls by their cause.
type Causes []Total

// A Total sums the stalls of one cause. They may overlap.
type Total struct {
	Cause
	// Bytes leaves out migrations that failed.
	Count, Bytes uint64
	Nanoseconds  int64
}

// Add counts a stall.
func (c *Causes) Add(e *event.Event) {
	cause := CauseOf(e)
	i := slices.IndexFunc(*c, func(t Total) bool { return t.Cause == cause })
	if i < 0 {
		if i = len(*c); i == maxCauses {
			return
		}
		*c = append(*c, Total{Cause: cause})
	}
	t := &(*c)[i]
	t.Count++
	t.Nanoseconds += e.Span.Duration
	if !Failed(e) {
		t.Bytes += e.Bytes.Value
	}
}

// Sort puts the cause that took longest first.
func (c Causes) Sort() {
	slices.SortStableFunc(c, func(a, b Total) int { return cmp.Compare(b.Nanoseconds, a.Nanoseconds) })
}

// Moved returns the bytes that were migrated in a direction.
func (c Causes) Moved(direction string) (bytes uint64) {
	for _, t := range c {
		if t.Direction == direction {
			bytes += t.Bytes
		}
	}
	return bytes
}
