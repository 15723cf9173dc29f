package record

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"
)

func TestRecordsComeBackAsMade(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e, tail := rapid.Make[Envelope]().Draw(t, "envelope"), rapid.SliceOf(rapid.Byte()).Draw(t, "tail")
		fields := rapid.MapOf(rapid.Map(rapid.Uint8Max(MaxFields-1), func(f uint8) Field { return Field(f) }), rapid.Uint64()).Draw(t, "fields")
		made := New(e, fields, tail)
		r, rest, err := Next(append(made, "next"...))
		if err != nil || string(rest) != "next" {
			t.Fatalf("%v, with %q left", err, rest)
		}
		if got := (Envelope{r.Kind(), r.Source(), r.Call(), r.Process(), r.Thread(), r.Time()}); got != e || !bytes.Equal(r.Tail(), tail) {
			t.Fatalf("got %+v with %q", got, r.Tail())
		}
		for f := range Field(2 * MaxFields) {
			want, present := fields[f]
			if got, ok := r.Get(f); got != want || ok != present {
				t.Fatalf("field %d is %d, %v", f, got, ok)
			}
		}
		if _, _, err := Next(made[:rapid.IntRange(0, len(made)-1).Draw(t, "cut")]); err == nil {
			t.Fatal("a part was taken for the whole")
		}
	})
}
