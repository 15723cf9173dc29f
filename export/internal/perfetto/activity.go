package perfetto

import (
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

type activityKey struct {
	process       uint64
	gpu           string
	device, queue event.Optional[uint64]
	copies        bool
}

// drawActivity draws a record of the job's own profiler, apart from the queues: the same work is
// usually there too.
func (w *Writer) drawActivity(p *process, e *event.Event) {
	key := activityKey{process: p.uuid, gpu: e.GPU}
	if a := e.Activity; a != nil {
		key.device, key.copies = a.Device, a.Work == "copy"
		if !key.copies {
			key.queue = a.Queue
		}
	}
	row, isNew := w.activities.get(key)
	if isNew {
		*row = flatRow{name: key.rowName(), parent: p.uuid}
	}
	span := slice{kind: e.Kind, name: nameOf(e)}
	span.start, span.end = extent(e)
	w.enc.args.set(e, &shownByTrack)
	p.slices++
	row.draw(w.enc, &span)
}

func (k activityKey) rowName() string {
	name := joinName("job's profiler", k.gpu)
	if k.gpu == "" && k.device.OK {
		name = joinName(name, numbered("device", k.device))
	}
	if k.copies {
		name = joinName(name, "copies")
	} else if k.queue.OK {
		name = joinName(name, numbered("queue", k.queue))
	}
	return text.Valid(name)
}
