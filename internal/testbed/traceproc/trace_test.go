package traceproc

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// instantNamed encodes a trace of one instant whose name is the given interned string.
func instantNamed(iid uint64) []byte {
	const timestamp, sequence, trackEvent, eventType, nameIID, instant = 8, 10, 11, 9, 10, 3
	event := appendUint(appendUint(nil, eventType, instant), nameIID, iid)
	packet := slices.Concat(appendUint(nil, timestamp, 1000), appendUint(nil, sequence, 1), appendBytes(nil, trackEvent, event))
	return appendBytes(nil, 1, packet)
}

func TestQueries(t *testing.T) {
	tr := Load(t, instantNamed(7))

	t.Run("cells keep their types", func(t *testing.T) {
		want := []Row{{nil, int64(-1 << 62), 0.5, "né", []byte{0, 1}}}
		if diff := cmp.Diff(want, tr.Query(`select null, -1 << 62, 0.5, 'né', x'0001'`)); diff != "" {
			t.Error(diff)
		}
	})
	t.Run("a long result comes whole", func(t *testing.T) {
		rows := tr.Query(`with recursive n(i) as (select 1 union all select i + 1 from n limit 200000) select i from n`)
		if len(rows) != 200000 || rows[len(rows)-1].Int(0) != 200000 {
			t.Errorf("got %d rows", len(rows))
		}
	})
	t.Run("bad SQL is an error", func(t *testing.T) {
		if _, err := tr.engine.query(`select * from nowhere`); err == nil {
			t.Error("no error")
		}
	})
	t.Run("a name that was never interned is a complaint", func(t *testing.T) {
		if got := tr.Complaints(); got["interned_data_tokenizer_errors"] == 0 {
			t.Errorf("complaints: %v", got)
		}
	})
}
