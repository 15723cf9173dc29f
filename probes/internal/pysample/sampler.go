//go:build linux

// Package pysample finds the time that Python threads spend in PyTorch's DataLoader, which is Python
// code and has no place for a probe. It looks at their stacks from outside, and never stops them.
package pysample

import (
	"io"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/gtrace/gtrace/probes/internal/cpython"
	"github.com/gtrace/gtrace/probes/internal/pace"
	"github.com/gtrace/gtrace/probes/internal/recorder"
)

const (
	// shortestInterval applies to the threads that have been seen in a DataLoader. The others are
	// looked at once in slowerBy rounds.
	shortestInterval = 2 * time.Millisecond
	slowerBy         = 8
)

// A Sampler is one thread for all processes. It is safe for concurrent use, until Close.
type Sampler struct {
	out outlet
	*pace.Thread

	mutex     sync.Mutex
	processes map[uint32]*process

	// rounds belongs to the thread.
	rounds int
}

// Start starts the thread.
func Start(out *recorder.Recorder) *Sampler {
	s := &Sampler{out: out, processes: map[uint32]*process{}}
	s.Thread = pace.Start("gtrace-sampler", pace.Budget{CoreShare: 0.02, Rounds: 64}, s.round)
	return s
}

// Follow starts to look at a process.
func (s *Sampler) Follow(handle uint32, pid int, memory io.ReaderAt, interpreter *cpython.Interpreter) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.processes[handle] = newProcess(&reporter{out: s.out, handle: handle}, pid, memory, interpreter)
}

// Forget stops looking at a process, if it is followed. A stretch that is open stays unfinished.
func (s *Sampler) Forget(handle uint32) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if p := s.processes[handle]; p != nil {
		p.report.finish()
		delete(s.processes, handle)
	}
}

func (s *Sampler) round(least time.Duration) time.Duration {
	interval := shortestInterval
	if s.look(s.rounds%slowerBy == 0) {
		s.rounds++
	} else {
		interval, s.rounds = slowerBy*shortestInterval, 0
	}
	interval = max(interval, least)
	// A steady beat could keep in step with the job's, and always see the same part of a step.
	return interval*3/4 + rand.N(interval/2)
}

// look reports whether any thread is known to use a DataLoader.
func (s *Sampler) look(atAll bool) (used bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, p := range s.processes {
		used = p.look(atAll) || used
	}
	return used
}
