package pprof

import "github.com/gtrace/gtrace/internal/event"

// recentCollections is a ring of the latest runs of the garbage collector.
type recentCollections struct {
	ring [256]collection
	next int
}

type collection struct {
	process    event.ProcessID
	tid        int
	start, end int64
}

// addStall takes a collection or a range. A collection inside the DataLoader ends, and so comes,
// before it, and keeps its own time.
func (w *Writer) addStall(e *event.Event) {
	if e.Kind == event.KindRange && e.Name != event.DataLoader || !e.HostDuration.OK {
		return
	}
	this := collection{tid: e.TID, start: e.Time, end: e.Time + e.HostDuration.Value}
	if e.Process != nil {
		this.process = e.Process.ID
	}
	name, duration := e.Name, e.HostDuration.Value
	if r := &w.gcs; e.Kind == event.KindGC {
		r.ring[r.next] = this
		r.next = (r.next + 1) % len(r.ring)
		name = "garbage collection"
	} else {
		duration = max(duration-r.within(this), 0)
	}
	if e.Sampled {
		name += " (sampled)"
	}
	w.samples.values(e, name)[hostStall] += duration
}

func (r *recentCollections) within(outer collection) (total int64) {
	for i := range r.ring {
		if c := &r.ring[i]; c.tid == outer.tid && c.process == outer.process {
			total += max(min(c.end, outer.end)-max(c.start, outer.start), 0)
		}
	}
	return total
}
