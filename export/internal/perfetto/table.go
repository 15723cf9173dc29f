package perfetto

import (
	"cmp"
	"slices"
)

// A table holds a bounded number of values. When it is full, it retires the half that has gone
// unused for longest.
type table[K comparable, V any] struct {
	limit   int
	retire  func(*V)
	entries map[K]*entry[K, V]
	// latest saves most look-ups, since events come in runs.
	latest *entry[K, V]
	clock  uint64
}

type entry[K comparable, V any] struct {
	key   K
	value V
	used  uint64
}

func newTable[K comparable, V any](limit int, retire func(*V)) table[K, V] {
	return table[K, V]{limit: limit, retire: retire, entries: map[K]*entry[K, V]{}}
}

// get returns the value under key, and whether it is a new one that the caller has to fill in.
func (t *table[K, V]) get(key K) (value *V, isNew bool) {
	if t.latest != nil && t.latest.key == key {
		return &t.latest.value, false
	}
	e := t.entries[key]
	if isNew = e == nil; isNew {
		if len(t.entries) >= t.limit {
			t.retireOldest((t.limit + 1) / 2)
		}
		e = &entry[K, V]{key: key}
		t.entries[key] = e
	}
	t.clock++
	t.latest, e.used = e, t.clock
	return &e.value, isNew
}

func (t *table[K, V]) retireAll() { t.retireOldest(len(t.entries)) }

func (t *table[K, V]) retireOldest(n int) {
	t.latest = nil
	for _, e := range t.byAge()[:n] {
		delete(t.entries, e.key)
		if t.retire != nil {
			t.retire(&e.value)
		}
	}
}

// byAge returns the entries, the longest unused first.
func (t *table[K, V]) byAge() []*entry[K, V] {
	all := make([]*entry[K, V], 0, len(t.entries))
	for _, e := range t.entries {
		all = append(all, e)
	}
	slices.SortFunc(all, func(a, b *entry[K, V]) int { return cmp.Compare(a.used, b.used) })
	return all
}

// find returns nil for a key that is not there.
func (t *table[K, V]) find(key K) *V {
	if e := t.entries[key]; e != nil {
		return &e.value
	}
	return nil
}
