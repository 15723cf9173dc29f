// Package order merges the records of several sources into one stream in time order. It goes by
// the sources' watermarks alone, so a replay gives the same order as a live run.
package order

import (
	"math"

	"github.com/gtrace/gtrace/internal/record"
)

const (
	// maxHeld is the most bytes that wait for a source that has fallen silent.
	maxHeld    = 8 << 20
	maxSources = 64
)

// A Merger holds records until no source can send an earlier one. It never reorders the records of
// one source: their order is that of cause and effect, even where their times say otherwise.
type Merger struct {
	sources []*source
	held    int
}

type source struct {
	id        record.Source
	watermark int64
	records   []byte
	taken     int
}

// Add takes a record, or a watermark. It ends the life of the record that Next last returned.
func (m *Merger) Add(r record.Record) {
	s := m.source(r.Source())
	switch {
	case s == nil:
	case r.Kind() == record.Watermark:
		s.watermark = max(s.watermark, r.Time())
	default:
		if s.taken > len(s.records)/2 {
			s.records, s.taken = s.records[:copy(s.records, s.records[s.taken:])], 0
		}
		s.records = append(s.records, r...)
		m.held += len(r)
	}
}

func (m *Merger) source(id record.Source) *source {
	for _, s := range m.sources {
		if s.id == id {
			return s
		}
	}
	if len(m.sources) == maxSources {
		return nil
	}
	m.sources = append(m.sources, &source{id: id})
	return m.sources[len(m.sources)-1]
}

// Next returns the earliest record if its turn has come, or nil. With flush, every record's has.
func (m *Merger) Next(flush bool) record.Record {
	var first *source
	var earliest record.Record
	horizon := int64(math.MaxInt64)
	for _, s := range m.sources {
		horizon = min(horizon, s.watermark)
		if head, _, err := record.Next(s.records[s.taken:]); err == nil && (first == nil || due(head) < due(earliest)) {
			first, earliest = s, head
		}
	}
	if first == nil || due(earliest) > horizon && !flush && m.held <= maxHeld {
		return nil
	}
	first.taken += len(earliest)
	m.held -= len(earliest)
	return earliest
}

// due is a record's place in time. A clock is read as its segment starts, which says nothing of
// the records behind it when the recorder has a backlog.
func due(r record.Record) int64 {
	if r.Kind() == record.Clock {
		return 0
	}
	return r.Time()
}
