package rolling

import (
	"cmp"
	"slices"
)

// evict drops what no dump can want, and then what there is no room for. Any process that has stopped
// may turn out to have stalled, so the time before its stop is still wanted.
func (b *Buffer) evict() {
	earliest, stops := b.ledger.now, []uint64{b.ledger.latest}
	for _, p := range b.ledger.processes {
		if b.mayStall(p) {
			earliest, stops = min(earliest, p.workedAt), append(stops, p.stillIn)
		}
	}
	for len(b.segments) > 1 && b.segments[0].to <= earliest-int64(b.options.Keep) {
		b.drop(0)
	}
	slices.Sort(stops)
	for len(b.segments) > 1 && b.bytes > b.options.MaxBytes {
		b.drop(b.startOfLargest(stops))
	}
	b.ledger.forgetEndedBefore(b.segments[0].number)
}

// startOfLargest cuts the segments after each stop, and returns where the largest part starts. So a busy
// job cannot push out the last moments of one that has stopped. The latest segment always stays.
func (b *Buffer) startOfLargest(stops []uint64) (best int) {
	start, size, largest := 0, 0, 0
	for i, s := range b.segments[:len(b.segments)-1] {
		for s.number > stops[0] {
			start, size, stops = i, 0, stops[1:]
		}
		if size += s.size(); size > largest {
			best, largest = start, size
		}
	}
	return best
}

func (b *Buffer) drop(i int) {
	b.bytes -= b.segments[i].size()
	if i == 0 {
		b.segments[0], b.segments = nil, b.segments[1:]
	} else {
		b.segments = slices.Delete(b.segments, i, i+1)
	}
}

// runAround returns the unbroken run that holds a segment, or the next one if that is gone.
func (b *Buffer) runAround(number uint64) []*segment {
	all := b.segments
	first, _ := slices.BinarySearchFunc(all, number, func(s *segment, n uint64) int { return cmp.Compare(s.number, n) })
	last := first
	for first > 0 && all[first-1].number+1 == all[first].number {
		first--
	}
	for last+1 < len(all) && all[last].number+1 == all[last+1].number {
		last++
	}
	return all[first : last+1]
}
