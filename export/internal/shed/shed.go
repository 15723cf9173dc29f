// Package shed words what a limit on the overhead has kept out of a trace, for the formats that have no place for it.
package shed

import (
	"slices"
	"strings"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

// maxGroups is above the groups that gtrace has.
const maxGroups = 32

// Groups are those whose probes were out of some process at some time. The zero value has none.
type Groups struct{ names []string }

// Add takes an event of any kind.
func (g *Groups) Add(e *event.Event) {
	for _, name := range e.Shed() {
		if len(g.names) < maxGroups && !slices.Contains(g.names, name) {
			g.names = append(g.names, name)
		}
	}
}

// Remarks returns one line, or none if nothing was shed.
func (g *Groups) Remarks() []string {
	if len(g.names) == 0 {
		return nil
	}
	return []string{"the trace lacks the calls of probes that were shed for a time: " + text.Terminal(strings.Join(g.names, ", ")) + "; raise --max-overhead"}
}
