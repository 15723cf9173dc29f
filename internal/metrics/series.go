package metrics

import (
	"slices"
	"strings"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

const (
	maxSetsEach, maxSets = 256, 8192
	// maxSetsOfMachine holds the counters of eight GPUs with 32 virtual ones each.
	maxSetsOfMachine = 2048
	// staleAfter frees the labels of communicators and shapes that a long job has left behind.
	staleAfter    = 10 * time.Minute
	maxLabelBytes = 64
	// other stands for every label of a set for which there is no room.
	other = "other"

	maxLabels, maxRates = 9, 2
)

// bounds are the buckets' upper ends, in seconds.
var bounds = [...]float64{4e-6, 16e-6, 64e-6, 256e-6, 1024e-6, 4096e-6, 16384e-6, 65536e-6, 0.262144, 1.048576, 4.194304, 16.777216}

// A key has its labels as they are shown, so that no two sets look the same.
type key struct {
	family *family
	labels [maxLabels]string
}

func newKey(f *family, values ...string) key {
	k := key{family: f}
	for i, value := range values {
		k.labels[i] = label(value)
	}
	return k
}

func label(s string) string {
	s = text.Terminal(s[:min(len(s), 2*maxLabelBytes)])
	if len(s) > maxLabelBytes {
		return strings.ToValidUTF8(s[:maxLabelBytes], "")
	}
	return s
}

// A series holds all that is counted under one set of labels.
type series struct {
	calls          uint64
	bytes, seconds event.Optional[float64]
	value, sum     float64
	timed          *timed
	// polled marks a sample that comes at intervals for as long as it holds.
	polled bool
	used   time.Time
}

// timed is of the work that has device times.
type timed struct {
	count   uint64
	seconds float64
	buckets [len(bounds) + 1]uint64
	// shown is the last whole window.
	open, shown window
}

type window struct {
	count             uint64
	shortest, longest float64
	// rates are weighted by time, so each is an amount over the time that it took.
	rates [maxRates]struct{ amount, seconds float64 }
}

// seriesOf returns nil if there is no room at all.
func (m *Metrics) seriesOf(e *event.Event, k key) *series {
	p := m.processOf(e)
	if p == nil {
		m.overflowed++
		return nil
	}
	s := p.series[k]
	if s == nil && m.isFull(p) && len(k.family.labels) > 0 {
		m.overflowed++
		if k.family.isSampled() {
			return nil // the latest of unlike values means nothing
		}
		for i := range k.family.labels {
			k.labels[i] = other
		}
		s = p.series[k]
	}
	if s == nil {
		for i, value := range k.labels {
			k.labels[i] = strings.Clone(value)
		}
		s = new(series)
		p.series[k] = s
		m.sets++
	}
	s.used = m.windowBegan
	return s
}

func (m *Metrics) isFull(p *process) bool {
	limit := maxSetsEach
	if p == &m.machine {
		limit = maxSetsOfMachine
	}
	return len(p.series) >= limit || m.sets >= maxSets
}

func (m *Metrics) ageSeries(p *process, now time.Time) {
	if m.isFull(p) {
		m.dropSeries(p, func(_ key, s *series) bool { return now.Sub(s.used) > staleAfter && s.used.Before(m.windowBegan) })
	}
	m.dropSeries(p, func(k key, s *series) bool {
		return (s.polled || p == &m.machine && k.family.isSampled()) && now.Sub(s.used) > sampleLife && s.used.Before(m.previousBegan)
	})
	for _, s := range p.series {
		if t := s.timed; t != nil {
			t.shown, t.open = t.open, window{}
		}
	}
}

func (s *series) addSeconds(nanoseconds int64) {
	s.seconds = event.Some(s.seconds.Value + time.Duration(max(nanoseconds, 0)).Seconds())
}

func (s *series) addTimed(nanoseconds int64, rates [maxRates]event.Optional[float64]) {
	if s.timed == nil {
		s.timed = new(timed)
	}
	t, w, seconds := s.timed, &s.timed.open, time.Duration(max(nanoseconds, 0)).Seconds()
	bucket, _ := slices.BinarySearch(bounds[:], seconds)
	t.count, t.seconds = t.count+1, t.seconds+seconds
	t.buckets[bucket]++
	if w.count++; w.count == 1 {
		w.shortest = seconds
	}
	w.shortest, w.longest = min(w.shortest, seconds), max(w.longest, seconds)
	for i, rate := range rates {
		if rate.OK {
			w.rates[i].amount += rate.Value * seconds
			w.rates[i].seconds += seconds
		}
	}
}
