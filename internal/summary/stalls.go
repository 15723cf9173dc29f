package summary

import (
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/stall"
)

const (
	// maxStalledGPUs bounds the pairs of a process and a GPU whose stalls are measured.
	maxStalledGPUs = 1 << 12
	// recentKernels is how many kernels of each wait for stalls that are reported after them.
	recentKernels = 1 << 9
)

type gpuKey struct {
	process *process
	gpu     string
}

// gpuStalls holds the stalls of one process on one GPU, and the kernels that they may overlap.
type gpuStalls struct {
	gpuKey
	stalled stall.Union
	causes  stall.Causes
	open    stall.Open
	// toGPU and toHost include migrations whose start was not seen, which have no span.
	toGPU, toHost uint64
	// recent is a ring, whose oldest entry is at next once it is full.
	recent    []recentKernel
	next      int
	latestEnd int64
}

type recentKernel struct {
	totals     *kernelTotals
	start, end int64
	// counted is the overlap with stalls that totals already has.
	counted int64
}

type stalls struct {
	byGPU map[gpuKey]*gpuStalls
	// inOrder keeps reports repeatable.
	inOrder []*gpuStalls
	// unlisted counts the stalls that found this table, or that of processes, full.
	unlisted uint64
}

// of returns nil if there is no room.
func (t *stalls) of(e *event.Event, p *process) *gpuStalls {
	key := gpuKey{p, e.GPU}
	g := t.byGPU[key]
	if p.info == nil && e.Process != nil {
		return nil
	}
	if g == nil && len(t.inOrder) < maxStalledGPUs {
		g = &gpuStalls{gpuKey: key}
		t.byGPU[key], t.inOrder = g, append(t.inOrder, g)
	}
	return g
}

func (t *stalls) addStall(e *event.Event, p *process) {
	g := t.of(e, p)
	if g == nil {
		t.unlisted++
		return
	}
	start, end := stall.Extent(e)
	g.stalled.Add(start, end)
	g.causes.Add(e)
	g.open.Add(e)
	if start >= g.latestEnd {
		return
	}
	for i := range g.recent {
		if k := &g.recent[i]; k.start < end && start < k.end {
			g.countOverlap(k)
		}
	}
}

func (t *stalls) addMigration(e *event.Event, p *process) {
	switch g := t.of(e, p); {
	case g == nil:
	case e.From == event.Host:
		g.toGPU += stall.Bytes(e)
	case e.To == event.Host:
		g.toHost += stall.Bytes(e)
	}
}

// addKernel passes over a bound span, which does not say when the kernel ran.
func (t *stalls) addKernel(e *event.Event, p *process, totals *kernelTotals) {
	if e.Span.Timing != event.Device && e.Span.Timing != event.Observed {
		return
	}
	g := t.of(e, p)
	if g == nil {
		return
	}
	k := recentKernel{totals: totals, start: e.Span.Start, end: e.Span.End()}
	g.countOverlap(&k)
	g.latestEnd = max(g.latestEnd, k.end)
	if len(g.recent) < recentKernels {
		g.recent = append(g.recent, k)
		return
	}
	g.recent[g.next], g.next = k, (g.next+1)%recentKernels
}

func (g *gpuStalls) countOverlap(k *recentKernel) {
	if overlap := g.stalled.Within(k.start, k.end); overlap > k.counted {
		k.totals.inStalls += overlap - k.counted
		k.counted = overlap
	}
}
