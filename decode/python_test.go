package decode

import (
	"slices"
	"testing"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// gcTotals are each generation's collections, collected and uncollectable.
type gcTotals [record.Generations * record.GCStride]uint64

const anyGeneration = 1<<32 - 1

func (t gcTotals) with(field record.Field, value uint64) record.Fields {
	fields := record.Fields{field: value}
	for i, total := range t {
		fields[record.Field(i)] = total
	}
	return fields
}

func (s *script) gcStart(generation uint64, totals gcTotals) int64 {
	return s.hit(record.GCStart, totals.with(record.GCGeneration, generation))
}

func (s *script) gcEnd(started int64, totals gcTotals) {
	s.hit(record.GCEnd, totals.with(record.GCStarted, uint64(started)))
}

func TestCollectionHasCountsOnlyIfTheTotalsShowExactlyOne(t *testing.T) {
	before := gcTotals{5, 50, 1, 2, 20, 0, 1, 10, 0}
	for name, c := range map[string]struct {
		after gcTotals
		want  event.Collection
	}{
		"one": {gcTotals{5, 50, 1, 3, 27, 2, 1, 10, 0}, event.Collection{
			Generation: event.Some(1), Collected: event.Some[uint64](7), Uncollectable: event.Some[uint64](2),
		}},
		"none":             {before, event.Collection{Generation: event.Some(1)}},
		"two":              {gcTotals{5, 50, 1, 4, 27, 2, 1, 10, 0}, event.Collection{Generation: event.Some(1)}},
		"two generations":  {gcTotals{6, 50, 1, 3, 27, 2, 1, 10, 0}, event.Collection{Generation: event.Some(1)}},
		"a total has sunk": {gcTotals{5, 50, 1, 3, 19, 0, 1, 10, 0}, event.Collection{Generation: event.Some(1)}},
	} {
		s := newScript(t, record.ProcessInfo{})
		s.gcEnd(s.gcStart(1, before), c.after)
		if got := s.decoded().of(event.KindGC); len(got) != 1 || *got[0].Collection != c.want || got[0].HostDuration != event.Some[int64](tick) {
			t.Errorf("%s: got %+v, want one with %+v", name, got, c.want)
		}
	}
}

func TestTotalsThatNeverChangeAreNoted(t *testing.T) {
	for _, working := range []bool{true, false} {
		s := newScript(t, record.ProcessInfo{})
		if working {
			s.gcEnd(s.gcStart(0, gcTotals{}), gcTotals{1})
		}
		since := s.now
		for range 100 {
			s.gcEnd(s.gcStart(anyGeneration, gcTotals{1}), gcTotals{1})
		}
		all := s.decoded()
		if slices.ContainsFunc(all.of(event.KindGC), func(e Event) bool { return e.Time > since }) {
			t.Error("a run that collected nothing is an event")
		}
		if slices.Contains(all.notes(), "python_gc_counts") == working {
			t.Errorf("with working totals %v, the notes are %q", working, all.notes())
		}
	}
}

func TestLossCancelsACollectionButNoDataLoaderRange(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	entered := s.now
	s.write(record.LoaderEnter, 0, record.Fields{record.LoaderThread: 7, record.LoaderTime: uint64(entered)}, "f (a.py:1)\x00g (a.py:2)")
	started := s.gcStart(0, gcTotals{})
	s.lose(3)
	s.gcEnd(started, gcTotals{1, 4})
	s.write(record.LoaderLeave, 0, record.Fields{record.LoaderThread: 7, record.LoaderTime: uint64(entered + 5)}, "")
	s.write(record.LoaderLost, 0, record.Fields{record.LoaderCount: 9, record.LoaderTime: uint64(s.now)}, "")
	all := s.decoded()
	if got := all.of(event.KindGC); len(got) != 1 || got[0].HostDuration.OK || got[0].Collection.Collected.OK {
		t.Errorf("want a collection with no duration and no counts, got %+v", got)
	}
	if got := all.of(event.KindRange); len(got) != 1 || got[0].HostDuration != event.Some[int64](5) || got[0].TID != 7 ||
		!slices.Equal(got[0].Stack, []string{"f (a.py:1)", "g (a.py:2)"}) {
		t.Errorf("want the whole range, got %+v", got)
	}
	if got := all.of(event.KindLost); len(got) != 2 || got[1].Count != event.Some[uint64](9) {
		t.Errorf("want the ring's loss and the sampler's, got %+v", got)
	}
}

func TestCollectionInsideAWaitDoesNotEndIt(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	began := s.hit(record.Sync, record.Fields{record.HandleStream: 0x10})
	s.gcEnd(s.gcStart(0, gcTotals{}), gcTotals{1})
	returned := s.syncReturns(0)
	if got := s.decoded().of(event.KindWait); len(got) != 1 || got[0].HostDuration != event.Some(returned-began) {
		t.Errorf("want a wait of %d ns, got %+v", returned-began, got)
	}
}
