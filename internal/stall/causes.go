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
	start, end := Extent(e)
	t.Nanoseconds += end - start
	t.Bytes += Bytes(e)
}

// Sort puts the cause that took longest first.
func (c Causes) Sort() {
	slices.SortStableFunc(c, func(a, b Total) int { return cmp.Compare(b.Nanoseconds, a.Nanoseconds) })
}
