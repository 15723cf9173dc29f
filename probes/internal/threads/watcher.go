//go:build linux

// Package threads watches where a process's threads are, and stops none of them.
package threads

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/cpython"
	"github.com/gtrace/gtrace/probes/internal/resident"
	"github.com/gtrace/gtrace/probes/internal/space"
)

// maxThreads and maxSamplers bound those of one process.
const maxThreads, maxSamplers = 1024, 32

// A Watcher follows one process. It is not safe for concurrent use.
type Watcher struct {
	// Python may be set before any look.
	Python *cpython.Interpreter
	// SampleError is why a running thread could not be sampled, if one could not.
	SampleError error

	pid      int
	code     *code
	threads  map[int]*thread
	samplers int
	looks    int
}

type thread struct {
	status
	// place is the last one that was known, and left says that the thread has been in another.
	place   place
	left    bool
	sampler *sampler
	stack   []string
	// firstLook is the one that found it.
	firstLook  int
	ran, moved bool
}

// New returns a Watcher, which the caller must Close.
func New(pid int, addresses *space.Space, memory *resident.Memory) *Watcher {
	return &Watcher{pid: pid, code: newCode(addresses, memory), threads: map[int]*thread{}}
}

// Close ends all sampling.
func (w *Watcher) Close() {
	for _, t := range w.threads {
		w.stopSampling(t)
	}
}

func (w *Watcher) stopSampling(t *thread) {
	if t.sampler != nil {
		t.sampler.ring.Close()
		t.sampler, w.samplers = nil, w.samplers-1
	}
}

// Look reads every thread once.
func (w *Watcher) Look() {
	entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", w.pid)) // a process that has ended has none
	ids := make([]int, 0, len(entries))
	for _, entry := range entries {
		if tid, err := strconv.Atoi(entry.Name()); err == nil && tid != w.pid {
			ids = append(ids, tid)
		}
	}
	slices.Sort(ids)
	stacks := w.pythonStacks()
	found := map[int]*thread{}
	for _, tid := range append([]int{w.pid}, ids[:min(len(ids), maxThreads-1)]...) {
		now, ok := readStatus(w.pid, tid)
		if !ok {
			continue
		}
		t := w.threads[tid]
		if t == nil {
			t = &thread{firstLook: w.looks}
		}
		delete(w.threads, tid)
		found[tid] = t
		w.lookAt(tid, t, now)
		if stack := stacks[now.ownID]; len(stack) > 0 {
			t.moved = t.moved || t.stack != nil && !slices.Equal(stack, t.stack)
			t.stack = stack
		}
	}
	w.Close()
	w.threads = found
	w.looks++
}

func (w *Watcher) lookAt(tid int, t *thread, now status) {
	before := t.status
	t.status = now
	if unchanged := now == before && !now.running(); unchanged || !canUnwind {
		t.ran = t.ran || !unchanged && t.firstLook < w.looks
		return
	}
	t.ran = t.ran || t.firstLook < w.looks || now.running()
	var moments []moment
	if t.sampler != nil {
		moments = t.sampler.moments()
	} else if now.running() && w.samplers < maxSamplers && !w.isHelper(tid, t) {
		var err error
		if t.sampler, err = newSampler(tid); err == nil {
			w.samplers++
		} else if _, alive := readStatus(w.pid, tid); alive {
			w.SampleError = err
		}
	}
	for _, m := range moments {
		t.seenIn(w.code.placeOf(m))
	}
	if m, ok := now.blockedAt(); ok {
		// If it has gone on meanwhile, its stack was of another moment.
		p := w.code.placeOf(m)
		if after, _ := readStatus(w.pid, tid); after.call == now.call {
			t.seenIn(p)
		}
	}
	if w.isHelper(tid, t) {
		w.stopSampling(t)
	}
}

func (t *thread) seenIn(p place) {
	if p.inside == "" {
		return
	}
	// NCCL may wait in a loop that calls the driver, and a stack that could not be followed names no function.
	if before := t.place; before.inside != "" {
		t.left = t.left || (before.inside == event.InsideJob) != (p.inside == event.InsideJob) ||
			before.function != p.function && before.function != "" && p.function != ""
		if p.function == "" && p.inside != event.InsideJob {
			p.function = before.function
		}
	}
	// Who started a thread does not change when a later unwind stops short.
	p.fromLibrary = p.fromLibrary || t.place.fromLibrary
	t.place = p
}

func (w *Watcher) isHelper(tid int, t *thread) bool {
	return tid != w.pid && t.stack == nil && t.place.fromLibrary
}

// HasHelper reports whether a GPU library has a thread of its own in the process. A fork has none.
func (w *Watcher) HasHelper() bool {
	for tid, t := range w.threads {
		if tid != w.pid && (t.place.fromLibrary || t.place.nearNCCL) {
			return true
		}
	}
	return false
}

// MayUseNCCL reports whether some thread may be in NCCL. Every communicator has one there.
func (w *Watcher) MayUseNCCL() bool {
	for _, t := range w.threads {
		if t.place.nearNCCL || t.place.inside == "" {
			return true
		}
	}
	return false
}

// States returns the threads as of the last look, by id.
func (w *Watcher) States() (states []record.ThreadState) {
	for _, tid := range slices.Sorted(maps.Keys(w.threads)) {
		t := w.threads[tid]
		s := record.ThreadState{
			TID: tid, Name: t.name, State: t.state, Syscall: t.syscall(), Stack: t.stack,
			Inside: t.place.inside, Function: t.place.function, Helper: w.isHelper(tid, t),
			Asleep: !t.ran && t.firstLook == 0 && w.looks > 1, Moved: t.moved || t.left || t.firstLook > 0,
		}
		if s.Inside == "" && waitsInPython(t.stack) {
			s.Inside = event.InsideDriver
		}
		if s.Moved && s.Inside != "" {
			s.Inside, s.Function = event.InsideJob, ""
		}
		states = append(states, s)
	}
	return states
}
