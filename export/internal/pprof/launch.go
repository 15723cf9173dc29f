package pprof

import (
	"cmp"
	"slices"

	"github.com/gtrace/gtrace/export/internal/launches"
	"github.com/gtrace/gtrace/internal/event"
)

const (
	maxLaunches = 1 << 14
	// maxEdges bounds the starts and ends of one kernel's collectives that are weighed against each other.
	maxEdges  = 1 << 12
	fusedName = "(fused collectives)"
)

// A carrier is a kernel and the collectives that it carried, which come next and span the same time.
type carrier struct {
	launch uint64
	timing event.Timing
	// The total at kernel includes duration. It is nil if the kernel's time was not counted.
	kernel   *int64
	duration int64
	// The edges of the collectives lie between start and end. Their overlaps go to the total at fused.
	edges      []edge
	start, end int64
	totals     []*int64
	fused      *int64
}

// An edge is the start or the end of the collective whose time goes to one of a carrier's totals.
type edge struct {
	time        int64
	total, step int
}

// carriers are the latest of one process.
type carriers struct {
	launched, replayed carrier
	// replayedTimes is added at the end, unless by then NCCL's kernels have come as nodes of graphs.
	// Those have the same time, and the replay's stack as well.
	replayedTimes map[*int64]int64
	hasNodes      bool
}

// addSpan adds e's time to sum, so that each launch counts once.
func (w *Writer) addSpan(e *event.Event, sum *int64) {
	switch isCollective := e.Kind == event.KindCollective; {
	case e.Process != nil && isCollective && e.Replayed:
		// Nothing names its kernel, but collectives that overlap had the same.
		p := w.carriersOf(e.Process.ID)
		if c := &p.replayed; e.Span.Start >= c.end || e.Span.End() <= c.start || len(c.edges) >= maxEdges {
			c.settle(p.putOff)
		}
		w.carry(&p.replayed, e, sum)
	case e.Process == nil || e.Launch == 0:
		*sum += e.Span.Duration
	case isCollective:
		c := &w.carriersOf(e.Process.ID).launched
		if c.launch != e.Launch || c.timing != e.Span.Timing {
			c.begin(e, nil)
		} else if len(c.edges) >= maxEdges {
			c.settle(addTo)
		}
		w.carry(c, e, sum)
	default:
		*sum += e.Span.Duration
		w.carriersOf(e.Process.ID).launched.begin(e, sum)
	}
}

func (w *Writer) noteNode(e *event.Event) {
	if e.Process != nil && e.Span.Timing == event.Device && launches.IsCollectiveNode(e) {
		w.carriersOf(e.Process.ID).hasNodes = true
	}
}

func (w *Writer) carry(c *carrier, e *event.Event, sum *int64) {
	start, end := e.Span.Start, e.Span.End()
	if len(c.edges) == 0 {
		c.start, c.end, c.fused = start, end, nil
	} else if c.fused == nil && start < c.end && end > c.start {
		c.fused = &w.samples.values(e, fusedName)[timeValue(e.Span.Timing)]
	}
	c.start, c.end = min(c.start, start), max(c.end, end)
	if end > start {
		c.edges = append(c.edges, edge{start, len(c.totals), 1}, edge{end, len(c.totals), -1})
		c.totals = append(c.totals, sum)
	}
}

func (c *carrier) begin(e *event.Event, kernel *int64) {
	c.settle(addTo)
	c.launch, c.timing, c.kernel, c.duration = e.Launch, e.Span.Timing, kernel, e.Span.Duration
}

// settle gives each collective the time in which it alone ran, and takes that from the kernel. Nothing
// says how collectives that ran together divide their time, so it goes to a row of its own.
func (c *carrier) settle(add func(total *int64, duration int64)) {
	slices.SortFunc(c.edges, func(a, b edge) int { return cmp.Compare(a.time, b.time) })
	var covered int64
	// While one is running, the sum of the indexes of those that are is its index.
	running, indexes := 0, 0
	for i, e := range c.edges {
		if running > 0 && e.time > c.edges[i-1].time {
			total, duration := c.fused, e.time-c.edges[i-1].time
			if running == 1 {
				total = c.totals[indexes]
			}
			add(total, duration)
			covered += duration
		}
		running += e.step
		indexes += e.step * e.total
	}
	if c.kernel != nil {
		covered = min(covered, c.duration)
		*c.kernel -= covered
		c.duration -= covered
	}
	c.edges, c.totals = c.edges[:0], c.totals[:0]
}

func addTo(total *int64, duration int64) { *total += duration }

func (p *carriers) putOff(total *int64, duration int64) {
	if p.replayedTimes == nil {
		p.replayedTimes = map[*int64]int64{}
	}
	p.replayedTimes[total] += duration
}

func (w *Writer) carriersOf(id event.ProcessID) *carriers {
	p := w.latest[id]
	if p == nil {
		// An entry matters mostly until the next kernel, so the table can simply start again.
		if len(w.latest) >= maxLaunches {
			w.settleAll()
		}
		p = new(carriers)
		w.latest[id] = p
	}
	return p
}

func (w *Writer) settleProcess(id event.ProcessID) {
	p := w.latest[id]
	if p == nil {
		return
	}
	delete(w.latest, id)
	p.launched.settle(addTo)
	if p.hasNodes {
		return
	}
	p.replayed.settle(addTo)
	for total, duration := range p.replayedTimes {
		*total += duration
	}
}

func (w *Writer) settleAll() {
	for id := range w.latest {
		w.settleProcess(id)
	}
}

func timeValue(t event.Timing) int {
	if t == event.Device {
		return gpuTime
	}
	return observedTime
}
