package jsonl

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

func line(t rapid.TB, e event.Event) string {
	var out strings.Builder
	w := New(&out)
	if err := w.Write(&e); err != nil {
		t.Fatal(err)
	}
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestEveryTypeOfValue(t *testing.T) {
	got := line(t, event.Event{
		Kind: event.KindCollective, Name: "Send", Time: 7, Unfinished: true, Grid: [3]uint32{1, 2, 3},
		Span: event.Span{Timing: event.Device, Start: 8, Duration: 4}, Bytes: event.Some[uint64](10),
		Comm: &event.Communicator{Hash: event.Some[uint64](0xab)}, Collective: &event.CollectiveCall{},
		Stack: []string{"f (a.py:1)", "\xff\"\n"},
	})
	want := `{"kind":"collective","name":"Send","ts_ns":7,"unfinished":true,"start_ns":8,"duration_ns":4,"timing":"device","launch_delay_ns":1,` +
		`"bytes":10,"grid":[1,2,3],"comm":"00000000000000ab","algbw_gbs":2.5,"busbw_gbs":2.5,"stack":["f (a.py:1)","\\xff\"\u000a"]}` + "\n"
	if got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestAnyNameGivesOneValidLine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.String().Draw(t, "runes") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		got := strings.TrimSuffix(line(t, event.Event{Kind: event.KindMark, Name: name}), "\n")
		var parsed struct{ Name string }
		if err := json.Unmarshal([]byte(got), &parsed); err != nil || !utf8.ValidString(got) || strings.ContainsFunc(got, text.IsControl) {
			t.Fatalf("%q: %v", got, err)
		}
		if utf8.ValidString(name) && parsed.Name != name || text.Valid(parsed.Name) != text.Valid(name) {
			t.Fatalf("%q came back as %q", name, parsed.Name)
		}
	})
}
