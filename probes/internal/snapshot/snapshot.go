//go:build linux

// Package snapshot watches the state of GPU processes for a while, with no probe, and writes it as a capture.
package snapshot

import (
	"context"
	"errors"
	"maps"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gtrace/gtrace/probes/internal/ncclstate"
	"github.com/gtrace/gtrace/probes/internal/space"
)

const (
	lookInterval = 200 * time.Millisecond
	// shortestWatch is that of a job whose ranks all move.
	shortestWatch = time.Second
	maxProcesses  = 4096
	maxWorkers    = 8
)

// A Snapshot is of some processes of one machine.
type Snapshot struct {
	// Denied lists the processes that could not be read for lack of privilege.
	Denied []int

	files     *space.Files
	layouts   layouts
	processes []*process
}

// Open finds the ranks among some processes, and their communicators and queues. The caller must Close it.
func Open(ctx context.Context, pids []int) *Snapshot {
	s := &Snapshot{files: space.NewFiles(), layouts: layouts{byFile: map[*space.File]layout{}}}
	var mutex sync.Mutex
	inParallel(pids, func(pid int) {
		p, err := s.open(ctx, pid)
		mutex.Lock()
		defer mutex.Unlock()
		switch {
		case errors.Is(err, os.ErrPermission):
			s.Denied = append(s.Denied, pid)
		case p != nil && len(s.processes) < maxProcesses:
			s.processes = append(s.processes, p)
		case p != nil:
			p.close()
		}
	})
	slices.Sort(s.Denied)
	slices.SortFunc(s.processes, func(a, b *process) int { return a.info.PID - b.info.PID })
	s.dropRelatives()
	return s
}

func inParallel[T any](all []T, do func(T)) {
	work := make(chan T)
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxWorkers) {
		workers.Go(func() {
			for one := range work {
				do(one)
			}
		})
	}
	for _, one := range all {
		work <- one
	}
	close(work)
	workers.Wait()
}

// dropRelatives leaves out the launchers and data workers, which load the same libraries as the ranks.
func (s *Snapshot) dropRelatives() {
	byPID := map[int]*process{}
	for _, p := range s.processes {
		byPID[p.info.PID] = p
	}
	dropped := map[*process]bool{}
	for _, child := range s.processes {
		switch parent := byPID[child.parent]; {
		case parent == nil:
		case child.hasState() && !child.copies(parent):
			dropped[parent] = dropped[parent] || !parent.hasState()
		case parent.hasState() || len(parent.info.Environment) > 0 && maps.Equal(parent.info.Environment, child.info.Environment):
			dropped[child] = true
		}
	}
	s.processes = slices.DeleteFunc(s.processes, func(p *process) bool {
		if dropped[p] {
			p.close()
		}
		return dropped[p]
	})
}

func (p *process) copies(parent *process) bool {
	return len(p.comms) > 0 && !p.threads.HasHelper() && slices.ContainsFunc(parent.comms, func(c *ncclstate.Comm) bool {
		return c.State.Handle == p.comms[0].State.Handle && c.State.Rank == p.comms[0].State.Rank
	})
}

// Empty reports whether there is no process to watch.
func (s *Snapshot) Empty() bool { return len(s.processes) == 0 }

// Watch looks again and again, until every rank has moved, longest has passed, or ctx is done.
func (s *Snapshot) Watch(ctx context.Context, longest time.Duration, withStacks bool) {
	inParallel(s.processes, func(p *process) { p.begin(withStacks) })
	began := time.Now()
	for last := false; ; {
		inParallel(s.processes, func(p *process) { p.look(last) })
		if last {
			break
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(lookInterval, longest-time.Since(began))):
		}
		still := slices.ContainsFunc(s.processes, func(p *process) bool { return !p.ended && !p.moved() })
		last = ctx.Err() != nil || time.Since(began) >= longest || !still && time.Since(began) >= shortestWatch
	}
	s.findDead()
}

// Close lets go of the processes.
func (s *Snapshot) Close() {
	for _, p := range s.processes {
		p.close()
	}
}
