package stall

import (
	"slices"
	"sort"
)

const (
	// exactBlocks is how many of the latest separate stretches a Union keeps as they are.
	exactBlocks = 1024
	// Older ones are joined into blocks no longer than their age divided by ageRatio, so their number
	// grows only with the logarithm of the trace's length.
	ageRatio = 16
)

// A Union measures the time that spans cover, in bounded memory. They may overlap and come in any
// order. Its figures are exact, or slightly low once a span has reached far into the past.
type Union struct {
	// blocks are sorted and do not overlap.
	blocks  []block
	total   int64
	joinAt  int
	inexact bool
}

// A block is a stretch of time, of which at least covered is under a span.
type block struct{ start, end, covered int64 }

func (b block) solid() bool { return b.covered == b.end-b.start }

// Total returns the time that at least one span covers.
func (u *Union) Total() int64 { return u.total }

// Exact reports whether Total is exact. If not, it is too low.
func (u *Union) Exact() bool { return !u.inexact }

// Reset empties the union and keeps its memory.
func (u *Union) Reset() { *u = Union{blocks: u.blocks[:0]} }

// Add covers the time from start to end.
func (u *Union) Add(start, end int64) {
	if end <= start {
		return
	}
	first, last := u.overlapping(start, end)
	added := block{start, end, end - start}
	for _, b := range u.blocks[first:last] {
		outside := max(start-b.start, 0) + max(b.end-end, 0)
		inside := b.end - b.start - outside
		added.start, added.end = min(added.start, b.start), max(added.end, b.end)
		added.covered += max(b.covered-inside, 0)
		u.total -= b.covered
		u.inexact = u.inexact || outside > 0 && !b.solid()
	}
	u.total += added.covered
	u.blocks = slices.Replace(u.blocks, first, last, added)
	if len(u.blocks) >= max(u.joinAt, 2*exactBlocks) {
		u.joinOld()
	}
}

// Within returns the covered time between start and end. It is never too high.
func (u *Union) Within(start, end int64) (covered int64) {
	if end <= start {
		return 0
	}
	first, last := u.overlapping(start, end)
	for _, b := range u.blocks[first:last] {
		covered += max(b.covered-max(start-b.start, 0)-max(b.end-end, 0), 0)
	}
	return covered
}

func (u *Union) overlapping(start, end int64) (first, last int) {
	first = sort.Search(len(u.blocks), func(i int) bool { return u.blocks[i].end > start })
	last = sort.Search(len(u.blocks), func(i int) bool { return u.blocks[i].start >= end })
	return first, last
}

func (u *Union) joinOld() {
	now, old := u.blocks[len(u.blocks)-1].end, len(u.blocks)-exactBlocks
	joined := u.blocks[:1]
	for _, b := range u.blocks[1:old] {
		if previous := &joined[len(joined)-1]; b.end-previous.start <= (now-b.end)/ageRatio {
			previous.end, previous.covered = b.end, previous.covered+b.covered
		} else {
			joined = append(joined, b)
		}
	}
	u.blocks = append(joined, u.blocks[old:]...)
	u.joinAt = len(u.blocks) + exactBlocks
}
