package summary

const otherName = "(others: table full)"

// A table holds totals by key. Once it is full, new keys share the overflow row.
type table[K comparable, V any] struct {
	rows map[K]*V
	// keys are in the order of their arrival, which keeps reports repeatable.
	keys     []K
	limit    int
	overflow K
}

func newTable[K comparable, V any](limit int, overflow K) table[K, V] {
	return table[K, V]{rows: map[K]*V{}, limit: limit, overflow: overflow}
}

func (t *table[K, V]) row(key K) *V {
	row := t.rows[key]
	if row == nil && len(t.keys) >= t.limit {
		key = t.overflow
		row = t.rows[key]
	}
	if row == nil {
		row = new(V)
		t.rows[key] = row
		t.keys = append(t.keys, key)
	}
	return row
}

func (t *table[K, V]) all(yield func(K, *V) bool) {
	for _, key := range t.keys {
		if !yield(key, t.rows[key]) {
			return
		}
	}
}
