package python

import (
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/cpython"
)

// codeTable is an interpreter with one frame for each code object, whose line is its identity.
type codeTable map[uint64]cpython.Frame

func (c codeTable) Describe(raw cpython.RawFrame) (cpython.Frame, bool) {
	f, ok := c[raw.Code]
	return f, ok
}

func (c codeTable) Identity(code uint64) (uint64, bool) {
	f, ok := c[code]
	return uint64(f.Line), ok
}

func rawStack(at time.Duration, own int, codes ...uint64) record.Record {
	var tail []byte
	for _, code := range codes {
		tail = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(tail, code), 0)
	}
	return record.New(record.Envelope{Kind: record.RawStack, Time: int64(at)}, record.Fields{record.RawOwnFrames: uint64(own)}, tail)
}

func (st *stack) texts() (texts []string) {
	for _, f := range st.frames {
		texts = append(texts, f.text)
	}
	return texts
}

func TestStackIsBorrowedOnlyFromInsideBackward(t *testing.T) {
	const hook, engine, script, ownBackward = 1, 2, 3, 4
	s := newStacks(codeTable{
		hook:        {Function: "hook", File: "h.py", Line: 1},
		engine:      {Function: "_engine_run_backward", File: "/lib/torch/autograd/graph.py", Line: 2},
		script:      {Function: "step", File: "train.py", Line: 3},
		ownBackward: {Function: "backward", File: "train.py", Line: 4},
	}, nil)
	lent := []string{"_engine_run_backward (/lib/torch/autograd/graph.py:2)", "step (train.py:3)"}
	for name, c := range map[string]struct {
		raw      record.Record
		want     []string
		borrowed bool
	}{
		"no frames":           {rawStack(0, 0, engine, script), lent, true},
		"in a hook":           {rawStack(0, 1, hook, engine, script), append([]string{"hook (h.py:1)"}, lent...), true},
		"lender is elsewhere": {rawStack(0, 1, hook, script), []string{"hook (h.py:1)"}, false},
		"only the name fits":  {rawStack(0, 0, ownBackward, script), nil, false},
		"its own backward":    {rawStack(0, 2, engine, script), lent, false},
	} {
		if got := s.lookUp(c.raw); !slices.Equal(got.texts(), c.want) || got.borrowed != c.borrowed {
			t.Errorf("%s: %q, borrowed: %v", name, got.texts(), got.borrowed)
		}
	}
}

func TestStackKeepsItsNamesUntilOtherCodeHasTheAddress(t *testing.T) {
	code := codeTable{1: {Function: "first", File: "a.py", Line: 1}}
	s := newStacks(code, nil)
	first := s.lookUp(rawStack(0, 1, 1))
	delete(code, 1)
	if again := s.lookUp(rawStack(time.Minute, 1, 1)); again != first {
		t.Errorf("code that has been freed since its call reads %q", again.texts())
	}
	code[1] = cpython.Frame{Function: "second", File: "b.py", Line: 2}
	if got := s.lookUp(rawStack(time.Hour, 1, 1)); !slices.Equal(got.texts(), []string{"second (b.py:2)"}) || got.id == first.id {
		t.Errorf("other code at the address reads %q, as stack %d", got.texts(), got.id)
	}
}
