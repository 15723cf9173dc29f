package perfetto

import (
	"strings"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/stall"
	"github.com/gtrace/gtrace/internal/text"
)

const (
	stalledTitle = "stalled"
	// A short pause never ends a burst, and a long one always does.
	shortPause, longPause = int64(time.Millisecond), int64(10 * time.Millisecond)
	// maxBursts bounds the GPUs that have an open burst. Each may hold thousands of spans.
	maxBursts = 1 << 9
)

type burstKey struct {
	process uint64
	gpu     string
}

// A burst sums up stalls of one GPU that follow each other closely. In a storm each is too short to
// show its name at the scale of the kernel that they delay.
type burst struct {
	owner      *process
	row        flatRow
	start, end int64
	stalled    stall.Union
	causes     stall.Causes
	open       stall.Open
}

// addToBurst overwrites the encoder's arguments.
func (w *Writer) addToBurst(p *process, e *event.Event) {
	b, isNew := w.bursts.get(burstKey{p.uuid, e.GPU})
	if isNew {
		*b = burst{owner: p, row: flatRow{name: gpuRowName(e.GPU, stalledTitle), parent: p.uuid}}
	}
	start, end := stall.Extent(e)
	if !b.admits(start, end) {
		w.drawBurst(b)
	}
	if len(b.causes) == 0 {
		b.start, b.end = start, end
	}
	b.start, b.end = min(b.start, start), max(b.end, end)
	b.stalled.Add(start, end)
	b.causes.Add(e)
	b.open.Add(e)
}

// admits lets a burst bridge a middling pause only while stalls fill half of it, so that rare
// stalls do not look like one long one.
func (b *burst) admits(start, end int64) bool {
	pause := max(start-b.end, b.start-end)
	length := max(b.end, end) - min(b.start, start)
	return pause <= shortPause || pause <= longPause && b.stalled.Total()+end-start >= length/2
}

func (w *Writer) drawBurst(b *burst) {
	if len(b.causes) == 0 {
		return
	}
	b.causes.Sort()
	a := &w.enc.args
	a.reset()
	a.extra("stall_ns", annotationInt, uint64(b.stalled.Total()))
	for i, t := range b.causes[:min(len(b.causes), len(topKeys))] {
		a.extra(topKeys[i].name, annotationStringIID, a.strings.value(t.String()))
		a.extra(topKeys[i].count, annotationUint, t.Count)
	}
	b.owner.slices++
	b.row.draw(w.enc, &slice{start: b.start, end: b.end, label: []byte(text.Valid(b.label()))})
	b.stalled.Reset()
	b.causes, b.open = b.causes[:0], stall.Open{}
}

// label returns a name such as "9 page faults, 18.0 MiB migrated to GPU: stalled 4.00 ms". The UI
// cuts it at the end, so the causes come longest first.
func (b *burst) label() string {
	var open string
	if b.open.Matters(b.stalled.Total()) {
		if len(b.causes) == 1 && b.causes[0].Count == 1 {
			return b.open.String()
		}
		open = b.open.String() + "; in all "
	}
	var parts []string
	for _, t := range b.causes {
		switch {
		case t.Name == event.PageFault:
			parts = append(parts, text.Plural(t.Count, "page fault"))
		case t.Name == event.QueueEviction:
			parts = append(parts, text.Plural(t.Count, "queue eviction")+inBrackets(t.Trigger))
		case t.Bytes == 0:
			parts = append(parts, text.Plural(t.Count, "migration")+inBrackets(t.Trigger))
		default:
			parts = append(parts, text.Size(t.Bytes)+" migrated"+t.Where()+inBrackets(t.Trigger))
		}
	}
	return open + strings.Join(parts, ", ") + ": stalled " + text.Duration(b.stalled.Total())
}

func inBrackets(s string) string {
	if s == "" {
		return ""
	}
	return " (" + s + ")"
}
