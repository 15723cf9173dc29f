package perfetto

import (
	"cmp"
	"slices"

	"github.com/gtrace/gtrace/internal/event"
)

const (
	// A bandwidth keeps at least minSteps, since the collectives of a graph do not say which kernel is theirs.
	minSteps, maxSteps = 1 << 5, 1 << 12
)

// A bandwidth is a counter of the summed rates of the collectives that are running on a communicator.
// NCCL runs a communicator's kernels in turn, so only collectives that arrive together overlap.
type bandwidth struct {
	uuid uint64
	// steps are yet to be drawn. They lie between start and end, and the latest are of this launch.
	steps      []step
	start, end int64
	launch     uint64
}

// A step is the start or the end of a collective.
type step struct {
	time    int64
	rate    float64
	running int
}

func (w *Writer) addBandwidths(c *communicator, e *event.Event) {
	algorithm, bus := e.Bandwidth()
	w.addBandwidth(c, &c.algorithm, "algbw GB/s", e, algorithm)
	w.addBandwidth(c, &c.bus, "busbw GB/s", e, bus)
}

func (w *Writer) addBandwidth(c *communicator, b *bandwidth, title string, e *event.Event, rate event.Optional[float64]) {
	if !rate.OK {
		return
	}
	if b.uuid == 0 {
		b.uuid = w.enc.newUUID()
		w.enc.describe(track{uuid: b.uuid, parent: c.row.parent, name: joinName(c.row.name, title), counter: true})
	}
	start, end := e.Span.Start, e.Span.End()
	apart := (start > b.end || end < b.start) && (e.Launch == 0 || e.Launch != b.launch)
	if apart && len(b.steps) >= minSteps || len(b.steps) >= maxSteps {
		b.draw(w.enc)
	}
	if len(b.steps) == 0 {
		b.start, b.end = start, end
	}
	b.start, b.end, b.launch = min(b.start, start), max(b.end, end), e.Launch
	b.steps = append(b.steps, step{start, rate.Value, 1}, step{end, -rate.Value, -1})
}

func (b *bandwidth) draw(enc *encoder) {
	slices.SortStableFunc(b.steps, func(s, t step) int { return cmp.Compare(s.time, t.time) })
	var total step
	for i, s := range b.steps {
		total.rate += s.rate
		if total.running += s.running; total.running == 0 {
			total.rate = 0 // and no error of rounding
		}
		if i == len(b.steps)-1 || b.steps[i+1].time > s.time {
			enc.counter(b.uuid, s.time, total.rate)
		}
	}
	b.steps = b.steps[:0]
}
