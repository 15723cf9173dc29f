//go:build linux

// Package pysample finds the time that Python threads spend in PyTorch's DataLoader, which is Python
// code and has no place for a probe. It looks at their stacks from outside, and never stops them.
package pysample

import (
	"io"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/probes/internal/cpython"
	"github.com/gtrace/gtrace/probes/internal/recorder"
)

const (
	// coreShare is the most of one core that the sampler's thread takes, waking up included.
	coreShare = 0.02
	// shortestInterval applies to the threads that have been seen in a DataLoader. The others are
	// looked at once in slowerBy rounds.
	shortestInterval = 2 * time.Millisecond
	slowerBy         = 8
	// averagedRounds spreads the cost of a slow round, which would otherwise leave a long blind spot.
	averagedRounds = 64
	// longestNap keeps Close prompt.
	longestNap = 50 * time.Millisecond
)

// A Sampler is one thread for all processes. It is safe for concurrent use, until Close.
type Sampler struct {
	out    outlet
	closed atomic.Bool
	done   chan struct{}

	mutex     sync.Mutex
	processes map[uint32]*process
}

// Start starts the thread.
func Start(out *recorder.Recorder) *Sampler {
	s := &Sampler{out: out, done: make(chan struct{}), processes: map[uint32]*process{}}
	go s.run()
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

// Close ends the thread.
func (s *Sampler) Close() {
	s.closed.Store(true)
	<-s.done
}

func (s *Sampler) run() {
	defer close(s.done)
	// The thread is never unlocked, so it ends with the goroutine, and its name with it.
	runtime.LockOSThread()
	name := []byte("gtrace-sampler\x00")
	_ = unix.Prctl(unix.PR_SET_NAME, uintptr(unsafe.Pointer(&name[0])), 0, 0, 0) // the name is only for people

	var cost time.Duration
	for round, used := 0, threadTime(); !s.closed.Load(); round++ {
		interval := shortestInterval
		if !s.look(round%slowerBy == 0) {
			interval, round = slowerBy*shortestInterval, -1
		}
		before := used
		used = threadTime()
		cost += (used - before - cost) / averagedRounds
		interval = max(interval, time.Duration(float64(cost)/coreShare)-cost)
		// A steady beat could keep in step with the job's, and always see the same part of a step.
		s.sleep(interval*3/4 + rand.N(interval/2))
	}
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

// sleep leaves the runtime's timers alone, which would wake a second thread each time.
func (s *Sampler) sleep(d time.Duration) {
	for ; d > 0 && !s.closed.Load(); d -= longestNap {
		nap := unix.NsecToTimespec(int64(min(d, longestNap)))
		_ = unix.Nanosleep(&nap, nil) // a signal only cuts it short
	}
}

func threadTime() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used) // every kernel has this clock
	return time.Duration(used.Nano())
}
