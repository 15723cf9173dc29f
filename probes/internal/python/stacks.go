//go:build linux

package python

import (
	"encoding/binary"
	"strings"
	"time"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/cpython"
	"github.com/gtrace/gtrace/probes/internal/kernel"
	"github.com/gtrace/gtrace/probes/internal/recorder"
)

const (
	// The tables start again when either is full. A training step has a few thousand stacks.
	maxStacks, maxFrames = 1 << 13, 1 << 15
	rawFrameSize         = 16
	// A code object's address may pass to another. One that has lasted is likely to go on, so it is
	// checked after an eighth of its age, within these limits.
	soonestCheck, latestCheck = 100 * time.Microsecond, time.Second
	// shortLife is that of code which may have come and gone between a call and its record.
	shortLife = 100 * time.Millisecond
)

// An interpreter is the part of a cpython.Interpreter that names frames.
type interpreter interface {
	Describe(cpython.RawFrame) (cpython.Frame, bool)
	Identity(code uint64) (uint64, bool)
}

// stacks turns one process's raw stacks into references to definitions, which each segment holds once.
type stacks struct {
	python interpreter
	// firstCall is called at the process's first call to a GPU library.
	firstCall func()

	// stacks are by a raw stack's fields and tail.
	stacks map[string]*stack
	frames map[cpython.RawFrame]*frame
	codes  map[uint64]*code
	lastID uint64
	key    []byte

	unknown, truncated *frame
}

type stack struct {
	id        uint64
	frames    []*frame
	borrowed  bool
	checkAt   int64
	definedIn uint64
}

type frame struct {
	id   uint64
	text string
	// code is nil for a frame that stands for others.
	code       *code
	isBackward bool
	// hidden marks one of the interpreter's own.
	hidden    bool
	definedIn uint64
}

type code struct {
	address, identity uint64
	seen, checkAt     int64
	// sureFrom is set at an address where code is short-lived: an earlier call may have been in other code.
	sureFrom int64
	replaced bool
}

func newStacks(python interpreter, firstCall func()) *stacks {
	s := &stacks{python: python, firstCall: firstCall, stacks: map[string]*stack{}, frames: map[cpython.RawFrame]*frame{}, codes: map[uint64]*code{}}
	s.unknown, s.truncated = &frame{id: s.newID(), text: "(unknown frame)"}, &frame{id: s.newID(), text: "(truncated)"}
	return s
}

func (s *stacks) newID() uint64 {
	s.lastID++
	return s.lastID
}

// Annotate implements recorder.Annotator.
func (s *stacks) Annotate(r record.Record, out recorder.Margin) bool {
	if s.firstCall != nil && r.Source() == record.FromProbes {
		s.firstCall()
		s.firstCall = nil
	}
	if r.Kind() != record.RawStack {
		return true
	}
	if found := s.lookUp(r); len(found.frames) > 0 {
		found.define(out)
		out.Refer(record.Stack, found.id)
	}
	return false
}

func (s *stacks) lookUp(r record.Record) *stack {
	own, truncated := r.OrZero(record.RawOwnFrames), r.OrZero(record.RawTruncated)
	s.key = append(append(s.key[:0], byte(own), byte(truncated)), r.Tail()...)
	found := s.stacks[string(s.key)]
	if found != nil && (r.Time() < found.checkAt || s.check(found, r.Time())) {
		return found
	}
	if len(s.stacks) >= maxStacks {
		clear(s.stacks)
	}
	if len(s.frames)+len(s.codes) >= maxFrames {
		clear(s.stacks)
		clear(s.frames)
		clear(s.codes)
	}
	found = s.resolve(r.Tail(), int(own), truncated != 0, r.Time())
	s.stacks[string(s.key)] = found
	return found
}

// check reports whether a stack's code objects are all known, and still the same ones.
func (s *stacks) check(st *stack, now int64) bool {
	st.checkAt = now + int64(soonestCheck)
	next := now + int64(latestCheck)
	for _, f := range st.frames {
		if f == s.unknown || f.code != nil && !s.lasts(f.code, now) {
			return false
		}
		if f.code != nil {
			next = min(next, f.code.checkAt)
		}
	}
	if len(st.frames) > 0 {
		st.checkAt = next
	}
	return len(st.frames) > 0
}

func (s *stacks) lasts(c *code, now int64) bool {
	if !c.replaced && now >= c.checkAt {
		// One that is gone, with or without its process, was there for the call.
		identity, ok := s.python.Identity(c.address)
		c.replaced = ok && identity != c.identity
		c.checkAt = now + int64(min(max(time.Duration(now-c.seen)/8, soonestCheck), latestCheck))
	}
	return !c.replaced
}

func (s *stacks) resolve(raw []byte, own int, truncated bool, now int64) *stack {
	st := &stack{id: s.newID()}
	known := false
	for i := 0; len(raw) >= rawFrameSize; i, raw = i+1, raw[rawFrameSize:] {
		f := s.frameAt(cpython.RawFrame{Code: binary.LittleEndian.Uint64(raw), Instruction: binary.LittleEndian.Uint64(raw[8:])}, now)
		if i == own {
			if st.borrowed = f.isBackward; !st.borrowed {
				truncated = false
				break
			}
		}
		if !f.hidden {
			st.frames, known = append(st.frames, f), known || f != s.unknown
		}
	}
	if !known {
		st.frames = nil
	} else if truncated {
		st.frames = append(st.frames, s.truncated)
	}
	s.check(st, now)
	return st
}

func (s *stacks) frameAt(raw cpython.RawFrame, now int64) *frame {
	if f := s.frames[raw]; f != nil && s.lasts(f.code, now) {
		return f
	}
	c := s.codes[raw.Code]
	if before := c; c == nil || !s.lasts(c, now) {
		identity, ok := s.python.Identity(raw.Code)
		if !ok {
			return s.unknown
		}
		c = &code{address: raw.Code, identity: identity, seen: now, checkAt: now + int64(soonestCheck)}
		if before != nil && now-before.seen < int64(shortLife) {
			c.sureFrom = kernel.Now()
		}
		s.codes[raw.Code] = c
	}
	if now < c.sureFrom {
		return s.unknown
	}
	described, ok := s.python.Describe(raw)
	if !ok {
		return s.unknown
	}
	f := &frame{id: s.newID(), text: described.String(), code: c, hidden: described.Hidden, isBackward: isBackward(described)}
	s.frames[raw] = f
	return f
}

// isBackward knows the frames from which PyTorch enters its autograd engine.
func isBackward(f cpython.Frame) bool {
	switch f.Function {
	case "_engine_run_backward", "backward", "grad":
		return strings.HasSuffix(f.File, "torch/autograd/graph.py") || strings.HasSuffix(f.File, "torch/autograd/__init__.py")
	}
	return false
}

func (st *stack) define(out recorder.Margin) {
	if st.definedIn == out.Segment() {
		return
	}
	st.definedIn = out.Segment()
	var ids []byte
	for _, f := range st.frames {
		if ids = binary.LittleEndian.AppendUint32(ids, uint32(f.id)); f.definedIn != st.definedIn {
			f.definedIn = st.definedIn
			out.Write(record.DefineFrame, record.Fields{record.StackID: uint64(uint32(f.id))}, []byte(f.text))
		}
	}
	fields := record.Fields{record.StackID: st.id}
	if st.borrowed {
		fields[record.StackBorrowed] = 1
	}
	out.Write(record.DefineStack, fields, ids)
}
