//go:build linux

package pysample

import (
	"testing"

	"github.com/gtrace/gtrace/internal/record"
)

// A tally is an outlet that can be full, and counts the stretches that it hears of.
type tally struct {
	full       bool
	kept, lost uint64
}

func (t *tally) Post(kind record.Kind, _ uint32, fields record.Fields, _ []byte) {
	if kind == record.LoaderEnter {
		t.kept++
	}
	t.lost += fields[record.LoaderCount]
}

func (t *tally) Offer(kind record.Kind, handle uint32, fields record.Fields, tail []byte) bool {
	if !t.full {
		t.Post(kind, handle, fields, tail)
	}
	return !t.full
}

func (*tally) Note(uint32, ...record.NoteInfo) {}

func TestEveryStretchIsKeptOrCountedAsLost(t *testing.T) {
	out := &tally{}
	r := reporter{out: out}
	for i, full := range []bool{false, true, true, false, false, true} {
		out.full = full
		if kept := r.enter(1, int64(i), nil); kept == full {
			t.Errorf("stretch %d: kept is %v", i, kept)
		}
		r.stateLoss()
	}
	if out.lost != 2 {
		t.Errorf("%d were stated as lost once there was room, want 2", out.lost)
	}
	if r.finish(); out.kept != 3 || out.lost != 3 {
		t.Errorf("%d were kept and %d lost, want 3 of each", out.kept, out.lost)
	}
}
