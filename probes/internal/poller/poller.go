//go:build linux

// Package poller watches the queues and the completion signals of AMD GPUs, which tell no one when
// they change.
package poller

import (
	"io"
	"sync"
	"time"

	"github.com/gtrace/gtrace/probes/internal/bpf"
	"github.com/gtrace/gtrace/probes/internal/pace"
	"github.com/gtrace/gtrace/probes/internal/recorder"
)

const (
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
	*pace.Thread

	mutex      sync.Mutex
	processes  map[uint32]*Process
	queuesSeen uint64

	// These belong to the thread.
	busyAt, signalsAt time.Time
}

// Start starts the thread.
func Start(programs *bpf.Programs, out *recorder.Recorder) *Poller {
	p := &Poller{programs: programs, out: out, processes: map[uint32]*Process{}}
	p.Thread = pace.Start("gtrace-poller", pace.Budget{CoreShare: 0.035, Rounds: 8}, p.round)
	return p
}

// Follow watches a process's queues, from their first doorbell on.
func (p *Poller) Follow(traced bpf.Process, file io.ReaderAt) *Process {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	process := &Process{traced: traced, poller: p, out: p.out, memory: memory{pid: traced.PID, file: file}, signals: map[uint64]uint64{}}
	p.processes[traced.Handle] = process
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

func (p *Poller) round(least time.Duration) time.Duration {
	now := time.Now()
	withSignals := now.Sub(p.signalsAt) > signalInterval
	if withSignals {
		p.signalsAt = now
	}
	if p.poll(withSignals) {
		p.busyAt = now
	}
	if now.Sub(p.busyAt) > idleAfter {
		return max(least, idleInterval)
	}
	return max(least, shortestInterval)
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
