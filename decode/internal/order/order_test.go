package order

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gtrace/gtrace/internal/record"
)

func at(kind record.Kind, source record.Source, time int64) record.Record {
	return record.New(record.Envelope{Kind: kind, Source: source, Time: time}, nil, nil)
}

func drain(m *Merger, flush bool) (times []int64) {
	for r := m.Next(flush); r != nil; r = m.Next(flush) {
		times = append(times, r.Time())
	}
	return times
}

func TestSourcesMergeByTimeHoweverTheyInterleave(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var m Merger
		var clocks [3]int64
		for source := range clocks {
			m.Add(at(record.Watermark, record.Source(source), 0))
		}
		var got, want []int64
		for range rapid.IntRange(1, 200).Draw(t, "steps") {
			source := rapid.IntRange(0, len(clocks)-1).Draw(t, "source")
			clocks[source] += rapid.Int64Range(0, 50).Draw(t, "later")
			kind := rapid.SampledFrom([]record.Kind{record.Launch, record.Watermark}).Draw(t, "kind")
			if m.Add(at(kind, record.Source(source), clocks[source])); kind == record.Launch {
				want = append(want, clocks[source])
			}
			got = append(got, drain(&m, false)...)
		}
		slices.Sort(want)
		if got = append(got, drain(&m, true)...); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestOneSourceKeepsItsOrderAndWaitsForTheWatermark(t *testing.T) {
	var m Merger
	for _, time := range []int64{5, 4, 9} {
		m.Add(at(record.Launch, record.FromProbes, time))
	}
	m.Add(at(record.Watermark, record.FromProbes, 8))
	if got := drain(&m, false); !slices.Equal(got, []int64{5, 4}) {
		t.Errorf("got %v", got)
	}
}

func TestSilentSourceCannotHoldRecordsWithoutLimit(t *testing.T) {
	var m Merger
	m.Add(at(record.Watermark, record.FromWatcher, 0))
	const extra = 10
	for i := range int64(maxHeld/record.EnvelopeSize + extra) {
		m.Add(at(record.Launch, record.FromProbes, i+1))
	}
	if got := drain(&m, false); len(got) != extra {
		t.Errorf("%d records were let go, want %d", len(got), extra)
	}
}
