package perfetto

import (
	"cmp"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

type counterKey struct {
	group     uint64
	name, gpu string
}

// drawGPUCounter draws a sample in the group of its GPU or virtual GPU.
func (w *Writer) drawGPUCounter(e *event.Event) {
	whose := "vGPU " + e.VGPU
	if e.VGPU == counter.Global || e.VGPU == "" {
		whose = ""
	}
	name := text.Valid(text.Join(" · ", text.Join(" ", "GPU", e.GPU), whose, e.Host))
	group, isNew := w.counters.get(counterKey{name: name})
	if isNew {
		*group = w.enc.newUUID()
		w.enc.describe(track{uuid: *group, name: name})
	}
	w.drawCounter(*group, e, "")
}

// drawCounter draws a sample in a group, on a row whose name may have the GPU in it.
func (w *Writer) drawCounter(group uint64, e *event.Event, gpu string) {
	uuid, isNew := w.counters.get(counterKey{group, e.Name, gpu})
	if isNew {
		*uuid = w.enc.newUUID()
		w.enc.describe(track{
			uuid: *uuid, parent: group, name: text.Valid(joinName(cmp.Or(e.Name, "counter"), gpu)),
			counter: true, unit: text.Valid(e.Unit),
		})
	}
	w.enc.counter(*uuid, e.Time, e.Value)
}
