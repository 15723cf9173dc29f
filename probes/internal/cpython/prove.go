//go:build linux

package cpython

import (
	"bytes"
	"errors"
	"slices"
	"time"
)

var (
	errFrames = errors.New("has frames of an unknown layout")
	errMoved  = errors.New("changed its frames while they were read")
	errSlot   = errors.New("keeps its thread states outside glibc's first 32 thread-specific slots")
)

// prove checks the offsets against the process, and finds what no table can say. The job runs
// meanwhile, so a failure counts only if it recurs, and on a thread that holds still.
func (i *Interpreter) prove() (err error) {
	const attempts = 20
	moved := false
	for range attempts {
		if err = i.proveOnce(); err == nil || errors.Is(err, ErrNotStarted) {
			return err
		}
		moved = moved || errors.Is(err, errMoved)
		time.Sleep(time.Millisecond)
	}
	if moved {
		return ErrNotStarted
	}
	return err
}

func (i *Interpreter) proveOnce() error {
	if i.state = i.memory.pointer(i.Runtime, i.at.mainInterpreter); i.state == 0 {
		return ErrNotStarted
	}
	threads, err := i.Threads()
	if err != nil {
		return errors.New("has thread states of an unknown layout")
	}
	main := i.memory.pointer(i.Runtime, i.at.mainThread)
	// The oldest come first: they are the least likely to end, and a thread's first state is its own.
	slices.Reverse(threads)
	if at := slices.IndexFunc(threads, func(t Thread) bool { return t.PThread == main }); at >= 0 {
		i.MainThread = threads[at].State
	}
	const mostTried = 8
	err = ErrNotStarted
	tried := 0
	for _, thread := range threads {
		frames, whole := i.walk(thread.State, nil)
		if len(frames) == 0 && whole {
			continue
		}
		if err = i.proveThread(thread, frames, whole); err == nil {
			break
		}
		if !slices.Equal(frames, i.Walk(thread.State, nil)) {
			err = errMoved
		}
		if tried++; tried == mostTried {
			break
		}
	}
	return err
}

func (i *Interpreter) proveThread(thread Thread, frames []RawFrame, whole bool) error {
	if !whole && len(frames) < maxDepth {
		return errFrames
	}
	// The outermost frames change the least.
	const mostChecked = 16
	frames = frames[max(0, len(frames)-mostChecked):]
	// A program that embeds libpython may have its own copy of PyCode_Type, so the symbol would mislead.
	i.codeType = i.memory.pointer(frames[len(frames)-1].Code&^tagBits, objectType)
	if !bytes.HasPrefix(i.memory.upTo(i.memory.pointer(i.codeType, typeName), 5), []byte("code\x00")) {
		return errFrames
	}
	for _, frame := range frames {
		if _, ok := i.Describe(frame); !ok {
			return errFrames
		}
	}
	var ok bool
	if i.at.ThreadState, ok = i.findSlot(thread); !ok {
		return errSlot
	}
	return nil
}

// findSlot finds where a thread keeps PyGILState's value. glibc's struct pthread holds the first 32
// thread-specific slots, each a sequence number and a value, and after them a pointer to the first.
func (i *Interpreter) findSlot(thread Thread) (offset int, ok bool) {
	const searched, slots, slotSize = 2048, 32, 16
	pthread := i.memory.upTo(thread.PThread, searched)
	for first := 0; first+slots*slotSize+8 <= len(pthread); first += 8 {
		if pthread.word(first+slots*slotSize) != thread.PThread+uint64(first) {
			continue
		}
		// pybind11 keeps the same address under a key of its own, but not on every thread. A Py_tss_t
		// has its key in its upper half.
		key := int(i.memory.pointer(i.Runtime, i.at.key) >> 32)
		for slot := range slots {
			at := first + slot*slotSize + 8
			if pthread.word(at) == thread.State && (!ok || slot == key) {
				offset, ok = at, true
			}
		}
		if ok {
			break
		}
	}
	return offset, ok
}
