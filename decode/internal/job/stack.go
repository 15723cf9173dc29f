package job

import (
	"encoding/binary"

	"github.com/gtrace/gtrace/internal/record"
)

// A Stack is the callers of a call, innermost first. The zero Stack is not known.
type Stack struct {
	frames   []string
	borrowed bool
}

// Give makes it an event's stack.
func (s Stack) Give(e *Pending) { e.Stack, e.Borrowed = s.frames, s.borrowed }

// Callers returns the stack that an event has been given.
func (e *Pending) Callers() Stack { return Stack{e.Stack, e.Borrowed} }

// stacks holds a process's definitions, by id.
type stacks struct {
	frames map[uint64]string
	whole  map[uint64]Stack
}

// callers is what is known of the callers of a thread's next call.
type callers struct {
	// python is that of the call at pythonAt.
	python   Stack
	pythonAt int64
	// native called a runtime when the thread had had nativeHits.
	native     *Address
	nativeHits uint64
}

// TakeStack takes a record of one of the kinds in which stacks come.
func (p *Process) TakeStack(r record.Record) {
	id := r.OrZero(record.StackID)
	switch r.Kind() {
	case record.DefineFrame:
		if _, known := p.stacks.frames[id]; !known {
			// A stack may have the same frame a thousand times.
			const maxFrameSize = 16 << 10
			p.stacks.frames[id] = string(r.Tail()[:min(len(r.Tail()), maxFrameSize)])
		}
	case record.DefineStack:
		if _, known := p.stacks.whole[id]; !known {
			p.stacks.whole[id] = Stack{p.stacks.framesOf(r.Tail()), r.OrZero(record.StackBorrowed) != 0}
		}
	case record.Stack:
		t := p.Thread(r.Thread())
		t.python, t.pythonAt = p.stacks.whole[id], r.Time()
	case record.CalledFrom:
		t := p.Thread(r.Thread())
		t.native, t.nativeHits = p.AddressAt(r.OrZero(record.CallerAddress)), t.hits
	}
}

func (s stacks) framesOf(ids []byte) []string {
	const idSize, maxFrames = 4, 1024
	frames := make([]string, min(len(ids)/idSize, maxFrames))
	for i := range frames {
		frames[i] = s.frames[uint64(binary.LittleEndian.Uint32(ids[idSize*i:]))]
	}
	return frames
}

func (s stacks) sweep() {
	if len(s.frames) > maxTableSize || len(s.whole) > maxTableSize/4 {
		clear(s.frames)
		clear(s.whole)
	}
}

// StackOf returns a call's Python stack, or else its native caller. That is the one that a runtime was
// seen to be called from, or else the given one, which may be nil.
func (p *Process) StackOf(h Hit, caller *Address) Stack {
	t := h.On
	switch {
	case t.pythonAt == h.Time() && len(t.python.frames) > 0:
		return t.python
	case p.info.NoStacks:
		return Stack{}
	case t.native != nil && t.nativeHits+1 == t.hits && h.Kind().Library() == record.OfCUDA:
		caller = t.native
	case caller == nil:
		return Stack{}
	}
	if caller.stack == nil {
		caller.stack = []string{caller.Name()}
		if caller.symbol != "" {
			caller.stack[0] += " (" + caller.file + ")"
		}
	}
	return Stack{frames: caller.stack}
}
