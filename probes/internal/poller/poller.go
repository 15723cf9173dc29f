//go:build linux

// Package poller watches the queues and the completion signals of AMD GPUs, which tell no one when
// they change.
package poller

import (
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/probes/internal/bpf"
	"github.com/gtrace/gtrace/probes/internal/recorder"
)

const (
	// coreShare is the most of one core that the poller's thread takes, waking up included.
	coreShare = 0.035
	// The intervals apply while any queue has work, and while none has.
	shortestInterval = 50 * time.Microsecond
	idleInterval     = time.Millisecond
	// idleAfter keeps the short interval through the pauses of a job that is running.
	idleAfter = 100 * time.Millisecond
	// signalInterval is longer, since a signal keeps its times until the job sets it again.
	signalInterval = 5 * time.Millisecond
)

// A Poller is one thread for all processes. It is safe for concurrent use, until Close.
type Poller struct {
	programs *bpf.Programs
	out      *recorder.Recorder
	closed   atomic.Bool
	done     chan struct{}

	mutex      sync.Mutex
	processes  map[uint32]*Process
	queuesSeen uint64
}

// Start starts the thread.
func Start(programs *bpf.Programs, out *recorder.Recorder) *Poller {
	p := &Poller{programs: programs, out: out, done: make(chan struct{}), processes: map[uint32]*Process{}}
	go p.run()
	return p
}

// Follow watches a process's queues, from their first doorbell on.
func (p *Poller) Follow(handle uint32, pid int, file io.ReaderAt) *Process {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	process := &Process{handle: handle, poller: p, out: p.out, memory: memory{pid: pid, file: file}, signals: map[uint64]uint64{}}
	p.processes[handle] = process
	return process
}

// Forget takes a last look at a process, if it is followed.
func (p *Poller) Forget(handle uint32) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if process := p.processes[handle]; process != nil {
		process.pollQueues()
		process.pollSignals(maxSignals)
		process.dropQueues(func(queue) bool { return true })
		delete(p.processes, handle)
	}
}

// Close ends the thread.
func (p *Poller) Close() {
	p.closed.Store(true)
	<-p.done
}

func (p *Poller) run() {
	defer close(p.done)
	// The thread is never unlocked, so it ends with the goroutine, and its name and slack with it.
	runtime.LockOSThread()
	name := []byte("gtrace-poller\x00")
	_ = unix.Prctl(unix.PR_SET_NAME, uintptr(unsafe.Pointer(&name[0])), 0, 0, 0) // the name is only for people
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0)                           // without it, sleeps are a little longer

	var cost time.Duration
	var busyAt, signalsAt time.Time
	for used := threadTime(); !p.closed.Load(); {
		now := time.Now()
		withSignals := now.Sub(signalsAt) > signalInterval
		if withSignals {
			signalsAt = now
		}
		if p.poll(withSignals) {
			busyAt = now
		}
		// An average, so that one slow round does not leave a long blind spot.
		before := used
		used = threadTime()
		cost += (used - before - cost) / 8
		interval := shortestInterval
		if now.Sub(busyAt) > idleAfter {
			interval = idleInterval
		}
		// The runtime's own timers are no finer than a millisecond.
		sleep := unix.NsecToTimespec(int64(max(interval, time.Duration(float64(cost)/coreShare)-cost)))
		_ = unix.Nanosleep(&sleep, nil) // a signal only cuts it short
	}
}

func threadTime() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used) // every kernel has this clock
	return time.Duration(used.Nano())
}

func (p *Poller) poll(withSignals bool) (busy bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if seen := p.programs.QueuesSeen(); seen != p.queuesSeen {
		// A list that changes while it is read is read again next time.
		if queues, err := p.programs.Queues(); err == nil {
			p.queuesSeen = seen
			for _, process := range p.processes {
				process.setQueues(queues)
			}
		}
	}
	for _, process := range p.processes {
		if process.pollQueues() {
			busy = true
		}
		if withSignals {
			process.pollSignals(signalsPerRound)
		}
	}
	return busy
}
