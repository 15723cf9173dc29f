package perfetto

import (
	"strconv"

	"github.com/gtrace/gtrace/internal/event"
)

// maxBatchNames is how many different names of a batch are counted. Later ones are in its total only.
const maxBatchNames = 512

// topKeys names the arguments for the most frequent names of a batch.
var topKeys = [...]struct{ name, count string }{
	{"top1", "top1_count"}, {"top2", "top2_count"}, {"top3", "top3_count"},
	{"top4", "top4_count"}, {"top5", "top5_count"},
}

// A batch sums up work on one stream of which the single times are unknown: all that one wait
// bounded, or a series of launches that nothing bounded.
type batch struct {
	timing event.Timing
	id     uint64
	// Without a bound, start and end are those of the launches.
	start, end  int64
	firstLaunch int64
	flow        uint64

	kernels, copies, memsets, graphs uint64
	names                            []nameCount
	nameIndex                        map[string]int
}

type nameCount struct {
	name  string
	count uint64
}

func (b *batch) empty() bool { return len(b.names) == 0 }

// isBareReplays reports whether the batch has only replays of graphs, and no bound.
func (b *batch) isBareReplays() bool {
	return b.timing == event.Untimed && b.graphs > 0 && b.kernels+b.copies+b.memsets == 0
}

// admits tells whether work with this span leaves the batch open. Work that was timed on its own
// may lie amid the batch, and then does.
func (b *batch) admits(s *event.Span) bool {
	if b.timing == event.Untimed || s.Timing == event.Untimed {
		return b.timing == s.Timing
	}
	return s.Timing == event.Device || s.Batch != 0 && s.Batch == b.id
}

func (b *batch) begin(e *event.Event) {
	b.timing, b.id = e.Span.Timing, e.Span.Batch
	b.start, b.end = extent(e)
	if b.nameIndex == nil {
		b.nameIndex = map[string]int{}
	}
}

// extent returns an event's span, or the moment of its launch if it has none.
func extent(e *event.Event) (start, end int64) {
	if e.Span.Timing == event.Untimed {
		return e.Time, e.Time
	}
	return e.Span.Start, e.Span.End()
}

func (b *batch) add(e *event.Event) {
	start, end := extent(e)
	b.start, b.end = min(b.start, start), max(b.end, end)
	switch e.Kind {
	case event.KindCopy:
		b.copies++
	case event.KindMemset:
		b.memsets++
	case event.KindGraph:
		b.graphs++
	default:
		b.kernels++
	}
	name := nameOf(e)
	if i, ok := b.nameIndex[name]; ok {
		b.names[i].count++
	} else if len(b.names) < maxBatchNames {
		b.nameIndex[name] = len(b.names)
		b.names = append(b.names, nameCount{name, 1})
	}
}

func (b *batch) reset() {
	clear(b.nameIndex)
	*b = batch{names: b.names[:0], nameIndex: b.nameIndex}
}

// appendLabel appends a name such as "58 kernels, 1 copy in flight".
func (b *batch) appendLabel(label []byte) []byte {
	start := len(label)
	for _, part := range [...]struct {
		count     uint64
		one, many string
	}{
		{b.kernels, " kernel", " kernels"},
		{b.copies, " copy", " copies"},
		{b.memsets, " memset", " memsets"},
		{b.graphs, " graph", " graphs"},
	} {
		if part.count == 0 {
			continue
		}
		if len(label) > start {
			label = append(label, ", "...)
		}
		noun := part.many
		if part.count == 1 {
			noun = part.one
		}
		label = append(strconv.AppendUint(label, part.count, 10), noun...)
	}
	if b.timing == event.Untimed {
		return append(label, " not seen to end"...)
	}
	return append(label, " in flight"...)
}

// appendArgs uses up the counts of the names.
func (b *batch) appendArgs(a *args) {
	a.Uint(event.KeyCount, b.kernels+b.copies+b.memsets+b.graphs)
	if b.timing != event.Untimed {
		a.String(event.KeyTiming, b.timing.String())
	}
	if b.id != 0 {
		a.Uint(event.KeyBatch, b.id)
	}
	for _, keys := range topKeys[:min(len(topKeys), len(b.names))] {
		top := &b.names[0]
		for i := range b.names {
			if b.names[i].count > top.count {
				top = &b.names[i]
			}
		}
		a.extra(keys.name, annotationStringIID, a.strings.kernel(top.name))
		a.extra(keys.count, annotationUint, top.count)
		top.count = 0
	}
}
