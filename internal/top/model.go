// Package top is the live view of a job: a Model of its last few seconds, and a screen that shows it.
package top

import (
	"maps"
	"sync"
	"time"

	"github.com/gtrace/gtrace/internal/event"
)

const (
	// The view covers shownSlots of slotLength. It ends lag ago, by when most events have been decoded.
	slotLength = int64(500 * time.Millisecond)
	shownSlots = 10
	lag        = int64(500 * time.Millisecond)
	// openSlots are still being filled.
	openSlots = 6
	// maxRanks is far above the GPU processes of one machine.
	maxRanks = 512
	// endedShownFor keeps a rank that has ended on the screen.
	endedShownFor = int64(30 * time.Second)
)

// A Model holds the last few seconds of a trace, in bounded memory. It reads no clock, and is safe for concurrent use.
type Model struct {
	mutex sync.Mutex
	// origin is the start of slot 0, and open the first slot that has not been shown.
	origin, open int64
	slots        [shownSlots + openSlots]slot
	ranks        map[event.ProcessID]*rank
	stragglers   stragglers
	counters     counters
	warning      string
}

// Begin says when the trace began. Only Warn may come before it.
func (m *Model) Begin(now time.Time) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.restart(now.UnixNano())
}

func (m *Model) restart(now int64) {
	m.origin, m.open, m.ranks, m.stragglers = now, 0, map[event.ProcessID]*rank{}, newStragglers(now)
	m.counters = counters{}
	clear(m.slots[:])
}

// Warn keeps a message of gtrace's own on the screen, in place of the last.
func (m *Model) Warn(message string) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.warning = message
}

// Add looks at e, and does not keep it.
func (m *Model) Add(e *event.Event) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if e.Captured {
		return
	}
	m.stragglers.add(e)
	m.counters.add(e)
	r := m.rankOf(e)
	if r != nil {
		r.add(e)
	}
	// Work is reported once it has ended, which may be much later. It then counts as new, and so keeps rates true.
	number := min(max((e.Time-m.origin)/slotLength, m.open), m.open+openSlots-1)
	m.slot(number).add(e, r)
}

func (m *Model) slot(number int64) *slot { return &m.slots[number%int64(len(m.slots))] }

// rankOf returns nil for a process that has never used a GPU.
func (m *Model) rankOf(e *event.Event) *rank {
	if e.Process == nil {
		return nil
	}
	r := m.ranks[e.Process.ID]
	if r == nil && usesGPU(e) && len(m.ranks) < maxRanks {
		r = new(rank)
		m.ranks[e.Process.ID] = r
	}
	return r
}

// advance closes the slots that are old enough to be shown.
func (m *Model) advance(now int64) {
	open := max(now-lag-m.origin, 0) / slotLength
	if open < m.open || now < m.origin { // the wall clock was set back
		m.restart(now)
		return
	}
	for m.open = max(m.open, open-int64(len(m.slots))); m.open < open; m.open++ {
		*m.slot(m.open + openSlots) = slot{}
	}
	m.stragglers.advance(now)
	m.counters.expire(now)
	maps.DeleteFunc(m.ranks, func(_ event.ProcessID, r *rank) bool { return r.endedAt != 0 && now-r.endedAt > endedShownFor })
}

// A window is the sum of the slots that are shown.
type window struct {
	slot
	from, to int64
}

func (m *Model) window() *window {
	first := max(m.open-shownSlots, 0)
	w := &window{from: m.origin + first*slotLength, to: m.origin + m.open*slotLength}
	for number := first; number < m.open; number++ {
		w.merge(m.slot(number))
	}
	return w
}

// perSecond is 0 while the window is empty.
func (w *window) perSecond(n uint64) float64 { return float64(n) * 1e9 / float64(max(w.to-w.from, 1)) }
