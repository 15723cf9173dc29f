//go:build linux

package pysample

import (
	"io"
	"time"

	"github.com/gtrace/gtrace/probes/internal/cpython"
	"github.com/gtrace/gtrace/probes/internal/kernel"
)

const (
	listInterval = int64(100 * time.Millisecond)
	// tries is how often a stack that changes while it is read is walked in one look.
	tries = 4
	// After maxDoubts looks that have not reached a thread's outermost function, it has another.
	maxDoubts = 8
)

// A process is one that is followed.
type process struct {
	report      *reporter
	pid         int
	memory      io.ReaderAt
	interpreter *cpython.Interpreter
	code        *code

	threads  map[cpython.Thread]*thread
	listedAt int64
	frames   []cpython.RawFrame
}

type thread struct {
	cpython.Thread
	// id is gtrace's for the thread that the job knows as ownID.
	id, ownID int
	// seenAt is the last look that gave an answer, or 0.
	seenAt int64
	// root is its outermost function.
	root   uint64
	doubts int

	usesLoader, inside bool
	// caller is the frame that waits while the thread is inside.
	caller cpython.RawFrame
	// reported says that the start of this stretch was recorded.
	reported bool
}

func newProcess(report *reporter, pid int, memory io.ReaderAt, interpreter *cpython.Interpreter) *process {
	return &process{report: report, pid: pid, memory: memory, interpreter: interpreter, code: newCode(interpreter)}
}

// look reports whether any of the threads is known to use a DataLoader.
func (p *process) look(atAll bool) (used bool) {
	if now := kernel.Now(); atAll && now-p.listedAt > listInterval {
		p.list(now)
		p.code.expire(now)
		p.report.stateLoss()
	}
	for _, t := range p.threads {
		if atAll || t.usesLoader {
			p.lookAt(t)
		}
		used = used || t.usesLoader
	}
	return used
}

func (p *process) list(now int64) {
	listed, err := p.interpreter.Threads()
	if err != nil || len(listed) == 0 {
		return // a thread is starting or ending, or the process is
	}
	threads := make(map[cpython.Thread]*thread, len(listed))
	for _, key := range listed {
		if threads[key] = p.threads[key]; threads[key] == nil {
			threads[key] = &thread{Thread: key}
		}
		delete(p.threads, key)
	}
	for _, ended := range p.threads {
		p.leave(ended, ended.changedAt(now))
	}
	p.threads, p.listedAt = threads, now
}

func (p *process) lookAt(t *thread) {
	now := kernel.Now()
	callers, inside, sure := p.walk(t)
	if !sure {
		return
	}
	var caller cpython.RawFrame
	if len(callers) > 0 {
		caller = callers[0]
	}
	if !inside || caller != t.caller {
		p.leave(t, t.changedAt(now))
	}
	if inside && !t.inside {
		t.usesLoader, t.inside, t.caller = true, true, caller
		t.reported = p.report.enter(p.idOf(t), t.changedAt(now), p.code.text(callers))
	}
	if t.usesLoader && t.seenAt != 0 {
		p.report.looked(now - t.seenAt)
	}
	t.seenAt = now
}

// changedAt is the best guess for a change that a look has shown.
func (t *thread) changedAt(now int64) int64 {
	if t.seenAt == 0 {
		return now
	}
	return now - (now-t.seenAt)/2
}

func (p *process) leave(t *thread, at int64) {
	if t.inside && t.reported {
		p.report.leave(t.id, at)
	}
	t.inside = false
}

// walk says whether a thread is inside a DataLoader, and if so returns the frames outside it.
//
// The chain breaks where a function returns during the walk. That would look like the end of a stretch,
// so a thread is outside only if the chain leads to its usual outermost function.
func (p *process) walk(t *thread) (callers []cpython.RawFrame, inside, sure bool) {
	var root uint64
	for range tries {
		p.frames, root = p.interpreter.Walk(t.State, p.frames[:0]), 0
		if len(p.frames) > 0 {
			root = p.frames[len(p.frames)-1].Code
		} else if _, err := p.memory.ReadAt(make([]byte, 1), int64(p.interpreter.Runtime)); err != nil {
			return nil, false, false // the process has ended
		}
		callers, inside = p.code.callersOfLoader(p.frames)
		if root == t.root || t.seenAt == 0 || t.doubts >= maxDoubts {
			t.root, t.doubts = root, 0
			return callers, inside, true
		}
	}
	t.doubts++
	return nil, false, false
}
