package csv

import (
	"bytes"
	"encoding/csv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

// cells writes e twice, and returns the second row's cells that are not empty.
func cells(t rapid.TB, e event.Event) map[string]string {
	var out bytes.Buffer
	w := New(&out)
	for _, err := range []error{w.Write(&e), w.Write(&e), w.Close()} {
		if err != nil {
			t.Fatal(err)
		}
	}
	rows, err := csv.NewReader(&out).ReadAll()
	if err != nil || len(rows) != 3 {
		t.Fatalf("%d rows: %v", len(rows), err)
	}
	got := map[string]string{}
	for i, cell := range rows[2] {
		if cell != "" {
			got[rows[0][i]] = cell
		}
	}
	return got
}

func TestValuesSitUnderTheirHeaders(t *testing.T) {
	got := cells(t, event.Event{
		Kind: event.KindKernel, Name: `k<1, "2">`, Time: 7, Captured: true, Status: event.Some[int64](-1),
		Grid: [3]uint32{1, 2, 3}, Address: event.Some[uint64](255), Bytes: event.Some[uint64](0), Stack: []string{"=f", "g\n"},
	})
	want := map[string]string{
		"kind": "kernel", "name": `k<1, "2">`, "ts_ns": "7", "captured": "true", "status": "-1",
		"grid": "1x2x3", "address": "0xff", "bytes": "0", "stack": `'=f <- g\x0a`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnyNameStaysTextAndCanBeReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[ =+@'"\t-]{0,2}`).Draw(t, "start") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "rest"))
		got := cells(t, event.Event{Kind: event.KindMark, Name: name})["name"]
		if strings.IndexAny(strings.TrimLeft(got, " "), "=+-@\t\r") == 0 || strings.TrimPrefix(got, "'") != text.Valid(name) {
			t.Fatalf("%q became %q", name, got)
		}
	})
}
