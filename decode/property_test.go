package decode

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// Threads wait and launch at random. Any record may be lost, and a segment may end anywhere.
func TestEachCallGetsItsOwnReturnOrNone(t *testing.T) {
	rapid.Check(t, func(random *rapid.T) {
		type call struct {
			thread     int
			began      int64
			duration   event.Optional[int64]
			status     int64
			unfinished bool
		}
		s := newScript(t, record.ProcessInfo{})
		var want []*call
		// inside has the threads that are in a wait: nil where gtrace cannot know of it any more.
		inside, lost := map[uint32]*call{}, uint64(0)
		for range rapid.IntRange(0, 80).Draw(random, "steps") {
			s.thread = rapid.Uint32Range(1, 4).Draw(random, "thread")
			c, waits := inside[s.thread]
			delete(inside, s.thread)
			switch what := rapid.IntRange(0, 9).Draw(random, "what"); {
			case what == 9:
				if lost++; !waits {
					inside[s.thread] = nil
				}
				s.lose(lost)
				for thread, open := range inside {
					if inside[thread] = nil; open != nil {
						open.unfinished = false
					}
				}
				if c != nil {
					c.unfinished = false
				}
			case waits:
				status := rapid.Uint64Range(0, 2).Draw(random, "status")
				if end := s.syncReturns(status); c != nil {
					c.duration, c.status, c.unfinished = event.Some(end-c.began), int64(status), false
				}
			case what < 3:
				s.launch(streamA)
			default:
				c = &call{thread: int(s.thread), began: s.hit(record.Sync, record.Fields{record.HandleStream: streamA}), unfinished: true}
				want, inside[s.thread] = append(want, c), c
			}
			if rapid.IntRange(0, 7).Draw(random, "cut") == 7 {
				s.newSegment()
			}
		}
		var got []*call
		for _, e := range s.decoded().of(event.KindWait) {
			if e.Unfinished {
				e.HostDuration = event.Optional[int64]{}
			}
			got = append(got, &call{e.TID, e.Time, e.HostDuration, e.Status.Value, e.Unfinished})
		}
		if !slices.EqualFunc(got, want, func(a, b *call) bool { return *a == *b }) {
			for i := range min(len(got), len(want)) {
				random.Logf("got %+v, want %+v", *got[i], *want[i])
			}
			random.Fatalf("%d waits came of %d", len(got), len(want))
		}
	})
}
