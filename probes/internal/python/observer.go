//go:build linux

// Package python gives the calls of a traced process their Python stacks, and has its garbage
// collections and its waits for data recorded.
package python

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/bpf"
	"github.com/gtrace/gtrace/probes/internal/cpython"
	"github.com/gtrace/gtrace/probes/internal/library"
	"github.com/gtrace/gtrace/probes/internal/proc"
	"github.com/gtrace/gtrace/probes/internal/pygc"
	"github.com/gtrace/gtrace/probes/internal/pysample"
	"github.com/gtrace/gtrace/probes/internal/recorder"
	"github.com/gtrace/gtrace/probes/internal/space"
)

// An Observer is safe for concurrent use, until Close.
type Observer struct {
	programs *bpf.Programs
	out      *recorder.Recorder
	// sampler starts with the first process that needs it.
	sampler func() *pysample.Sampler

	mutex    sync.Mutex
	followed map[uint32]*followed
	sampling bool
}

// NewObserver returns an Observer that has started nothing.
func NewObserver(programs *bpf.Programs, out *recorder.Recorder) *Observer {
	o := &Observer{programs: programs, out: out, followed: map[uint32]*followed{}}
	o.sampler = sync.OnceValue(func() *pysample.Sampler {
		o.sampling = true
		return pysample.Start(out)
	})
	return o
}

// A Process is a traced process, which may have Python.
type Process struct {
	bpf.Process
	Entry recorder.Entry
	Space *space.Space
}

type followed struct {
	Process
	// waits says that its interpreter is to be looked at again, and missed that it has made calls meanwhile.
	waits, missed atomic.Bool

	mutex sync.Mutex
	// python is known once it has an Interpreter.
	python                                found
	hasRetry, refused, sampled, forgotten bool
	links                                 bpf.Links
}

// Follow is called whenever a process has mapped more code.
func (o *Observer) Follow(p Process) {
	o.mutex.Lock()
	f := o.followed[p.Handle]
	if f == nil {
		f = &followed{Process: p}
		o.followed[p.Handle] = f
	}
	o.mutex.Unlock()
	o.look(f)
}

func (o *Observer) look(f *followed) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.forgotten || f.refused || f.python.Interpreter != nil {
		return
	}
	python, err := find(f.Space)
	if err == nil {
		f.python = python
		// Launchers and data workers make no GPU call, and their stalls are no one's concern.
		f.Entry.Annotate(newStacks(python.Interpreter, func() { go o.watchStalls(f) }))
		// A rank may be stuck in its DataLoader already. A forked worker looks as if it were, for good.
		if !proc.ForkedWithoutExec(f.PID) {
			o.sample(f)
		}
		err = o.programs.WalkPython(f.Process.Process, python.Layout, python.MainThread)
	}
	waits := errors.Is(err, cpython.ErrNotStarted)
	if waits && !f.hasRetry {
		f.hasRetry = true
		f.Entry.Annotate(&retry{observer: o, followed: f})
	}
	if f.waits.Store(waits); err != nil && !waits && !errors.Is(err, errNoPython) && f.Space.Alive() {
		f.refused = true
		o.out.Note(f.Handle, unknownPython(err))
	}
}

// A retry looks again at an interpreter that has had no frame to prove its layout on, once in each
// segment in which its process makes a call.
type retry struct {
	observer *Observer
	followed *followed
	segment  uint64
}

// Annotate implements recorder.Annotator.
func (r *retry) Annotate(hit record.Record, out recorder.Margin) bool {
	if hit.Source() == record.FromProbes && r.segment != out.Segment() {
		r.segment = out.Segment()
		if r.followed.waits.CompareAndSwap(true, false) {
			r.followed.missed.Store(true)
			go r.observer.look(r.followed)
		}
	}
	return true
}

func (o *Observer) sample(f *followed) {
	if !f.sampled {
		f.sampled = true
		o.sampler().Follow(f.Handle, f.PID, f.Space, f.python.Interpreter)
	}
}

func (o *Observer) watchStalls(f *followed) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.forgotten {
		return
	}
	o.sample(f)
	probes, notes := pygc.Probes(f.python.module, f.python.Interpreter)
	var err error
	if slices.ContainsFunc(probes, func(p library.Probe) bool { return f.Space.Patched(f.python.module, p) }) {
		err = errors.New("the job has rewritten the collector's code")
	} else {
		f.links, err = o.programs.Attach(f.Process.Process, f.python.module.OS, probes)
	}
	if err != nil && f.Space.Alive() {
		notes = append(notes, record.NoteInfo{Code: "no_gc", Message: fmt.Sprintf("garbage collections are not seen: %v", err)})
	}
	o.out.Note(f.Handle, notes...)
}

// Forget records the last of a process, which need not have been followed. It returns the probes that
// the caller must close.
func (o *Observer) Forget(handle uint32) bpf.Links {
	o.mutex.Lock()
	f := o.followed[handle]
	delete(o.followed, handle)
	o.mutex.Unlock()
	if f == nil {
		return nil
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.forgotten = true; f.sampled {
		o.sampler().Forget(handle)
	}
	if f.python.Interpreter != nil {
		f.python.release()
	} else if f.missed.Load() && !f.refused {
		o.out.Note(handle, unknownPython(errors.New("its interpreter never showed a frame that gtrace could read")))
	}
	return f.links
}

// Close must come after every process has been forgotten.
func (o *Observer) Close() {
	if o.sampling {
		o.sampler().Close()
	}
}
