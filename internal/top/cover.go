package top

import "time"

const (
	cellLength = int64(2 * time.Millisecond)
	// cellCount holds all the slots.
	cellCount = 4096
)

// A cover holds how much of the latest time some spans take up, in whatever order they come. Spans that overlap
// count once, unless they share a cell that they do not fill. The zero cover is empty.
type cover struct {
	cells []int32
	// end is the number after the newest cell's.
	end int64
}

func (c *cover) add(from, to int64) {
	if from < 0 || to <= from {
		return
	}
	if c.cells == nil {
		c.cells = make([]int32, cellCount)
	}
	end := (to-1)/cellLength + 1
	for c.end = max(c.end, end-cellCount); c.end < end; c.end++ {
		c.cells[c.end%cellCount] = 0
	}
	for n := max(from/cellLength, c.end-cellCount); n < end; n++ {
		part := min(to, (n+1)*cellLength) - max(from, n*cellLength)
		c.cells[n%cellCount] = int32(min(int64(c.cells[n%cellCount])+part, cellLength))
	}
}

func (c *cover) share(from, to int64) float64 {
	var sum int64
	first, end := from/cellLength, to/cellLength
	for n := max(first, c.end-cellCount, 0); n < min(end, c.end); n++ {
		sum += int64(c.cells[n%cellCount])
	}
	return float64(sum) / float64(max(end-first, 1)*cellLength)
}
