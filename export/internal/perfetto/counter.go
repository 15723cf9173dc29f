package perfetto

import (
	"cmp"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

type counterKey struct {
	process   uint64
	name, gpu string
}

// drawCounter draws a sample in the group of a process, or outside any if that is 0.
func (w *Writer) drawCounter(group uint64, e *event.Event) {
	uuid, isNew := w.counters.get(counterKey{group, e.Name, e.GPU})
	if isNew {
		*uuid = w.enc.newUUID()
		w.enc.describe(track{
			uuid: *uuid, parent: group, name: text.Valid(joinName(cmp.Or(e.Name, "counter"), e.GPU)),
			counter: true, unit: text.Valid(e.Unit),
		})
	}
	w.enc.counter(*uuid, e.Time, e.Value)
}
