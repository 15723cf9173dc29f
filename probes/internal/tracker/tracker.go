//go:build linux

// Package tracker keeps probes on the right processes as they start, load libraries, exec and end.
package tracker

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/probes/internal/agentload"
	"github.com/gtrace/gtrace/probes/internal/bpf"
	"github.com/gtrace/gtrace/probes/internal/kernel"
	"github.com/gtrace/gtrace/probes/internal/proc"
	"github.com/gtrace/gtrace/probes/internal/python"
	"github.com/gtrace/gtrace/probes/internal/recorder"
	"github.com/gtrace/gtrace/probes/internal/rocm"
	"github.com/gtrace/gtrace/probes/internal/space"
	"github.com/gtrace/gtrace/probes/internal/watch"
)

const (
	// examiners is above the number of cores, since attaching mostly waits for the kernel.
	examiners = 16
	// parentGrace keeps an ended process known for as long as word of its children may take.
	parentGrace = time.Second
)

// A Tracker follows some processes and their descendants, or all that load a GPU library. Traced,
// Failures, Refused, Shed, Overhead and Interrupt are safe for concurrent use.
type Tracker struct {
	programs *bpf.Programs
	recorder *recorder.Recorder
	Observers
	watcher *watch.Watcher
	files   *space.Files
	// all says that any process may be traced. Only those that are traced are then members.
	all     bool
	members map[int]*member
	// recording says that a library which has no probes yet is a gap in the trace.
	recording bool

	limiter   limiter
	metersDue time.Duration
	overhead  atomic.Uint64
	metered   atomic.Bool

	traced, failures atomic.Int64
	refused          atomic.Bool
	closing          sync.WaitGroup
}

// Observers watch what the probes cannot of the processes that are traced.
type Observers struct {
	AMD *rocm.Observer
	// Python is nil if no stacks are wanted.
	Python *python.Observer
	// Loader is nil unless the user has asked for the agent to be put into the job.
	Loader *agentload.Loader
}

// A member is a process that is followed.
type member struct {
	pid   int
	execs int
	// image is nil until the process has a GPU library.
	image *image
	// unseenSince is the time of the first change that has not been looked at, or 0.
	unseenSince int64
	followed    bool
	endedAt     int64
}

// Start attaches to these processes and their descendants, or to all if there are none. If it
// could attach to nothing, it returns the first error that it met. The caller must Detach.
func Start(programs *bpf.Programs, out *recorder.Recorder, observers Observers, limit Limit, roots []int) (*Tracker, error) {
	// Listening starts before looking, so that nothing falls between the two.
	watcher, err := watch.Open()
	if err != nil {
		return nil, err
	}
	t := &Tracker{
		programs: programs, recorder: out, Observers: observers, watcher: watcher, files: space.NewFiles(),
		all: len(roots) == 0, members: map[int]*member{}, limiter: limiter{Limit: limit},
	}
	if err = t.discover(roots, kernel.Now()); err == nil {
		err = t.examineChanged()
	}
	if err != nil && t.Traced() == 0 && !t.all {
		t.Detach()
		t.Close()
		return nil, err
	}
	if t.Loader != nil {
		t.attachLoaded()
	}
	t.recording = true
	return t, nil
}

// Traced returns how many processes have probes.
func (t *Tracker) Traced() int { return int(t.traced.Load()) }

// Failures returns how often a process could not be given its probes.
func (t *Tracker) Failures() int { return int(t.failures.Load()) }

// Refused reports whether any of those failures was for want of permission.
func (t *Tracker) Refused() bool { return t.refused.Load() }

// Interrupt makes Run return.
func (t *Tracker) Interrupt() { t.watcher.Interrupt() }

// Run follows changes until Interrupt is called, or until the last process has ended.
func (t *Tracker) Run() error {
	for t.all || len(t.living()) > 0 {
		wait := t.readMeters()
		wait = min(wait, cmp.Or(t.keepBudgets(), wait), cmp.Or(t.patience(), wait))
		changes, err := t.watcher.Wait(wait)
		t.noteSilenced(changes)
		if errors.Is(err, watch.ErrInterrupted) {
			return nil
		} else if err != nil {
			return err
		}
		if err := t.apply(changes); err != nil {
			return err
		}
		t.touchArrived()
		_ = t.examineChanged() // each failure is in the capture, as a note
	}
	return nil
}

func (m *member) alive() bool { return m.endedAt == 0 }

// noteSilenced marks the processes whose perf events have ended with their main thread. That is a gap
// even if the trace or the process ends next.
func (t *Tracker) noteSilenced(changes []watch.Change) {
	for _, c := range changes {
		if m := t.members[c.PID]; c.Kind == watch.MainThreadEnded && m != nil && m.image != nil && !t.programs.Multi() {
			m.image.silentSince = c.Time
		}
	}
}

func (t *Tracker) apply(changes []watch.Change) error {
	now := kernel.Now()
	maps.DeleteFunc(t.members, func(_ int, m *member) bool { return !m.alive() && now-m.endedAt > int64(parentGrace) })
	// Ends go first, since a pid may already belong to a new process.
	for _, c := range changes {
		if m := t.members[c.PID]; c.Kind == watch.Ended && m != nil {
			t.retire(m)
			m.endedAt = now
		}
	}
	for _, c := range changes {
		m := t.members[c.PID]
		switch {
		case c.Kind == watch.Ended, c.Kind == watch.MainThreadEnded:
		case c.Kind == watch.Overflowed:
			if err := t.discover(t.living(), c.Time); err != nil {
				return err
			}
		case t.all || c.Kind == watch.Forked && t.members[c.Parent] != nil || m != nil && m.alive():
			t.touch(c.PID, c.Time)
		case c.Kind == watch.Forked:
			delete(t.members, c.PID) // a stranger has the pid
		}
	}
	return nil
}

func (t *Tracker) living() []int {
	return slices.DeleteFunc(slices.Collect(maps.Keys(t.members)), func(pid int) bool { return !t.members[pid].alive() })
}

func (t *Tracker) discover(roots []int, since int64) error {
	list := proc.All
	if !t.all {
		list = func() ([]int, error) { return proc.Family(roots) }
	}
	pids, err := list()
	for _, pid := range pids {
		t.touch(pid, since)
	}
	return err
}

// touch marks a process to be examined, and makes it a member if it is none.
func (t *Tracker) touch(pid int, since int64) {
	m := t.members[pid]
	if m == nil || !m.alive() {
		m = &member{pid: pid}
		t.members[pid] = m
	}
	if m.unseenSince == 0 {
		m.unseenSince = since
	}
}

func (t *Tracker) examineChanged() error {
	var changed []*member
	var group errgroup.Group
	group.SetLimit(examiners)
	for _, m := range t.members {
		if m.unseenSince == 0 {
			continue
		}
		changed = append(changed, m)
		if !t.all {
			t.follow(m)
		}
		if m.pid != os.Getpid() {
			group.Go(func() error { return t.examine(m) })
		}
	}
	err := group.Wait()
	for _, m := range changed {
		m.unseenSince = 0
		if t.all && m.image == nil && !m.followed {
			delete(t.members, m.pid)
		} else if t.follow(m); !m.alive() {
			t.retire(m)
		}
	}
	return err
}

func (t *Tracker) follow(m *member) {
	if m.followed || !m.alive() {
		return
	}
	switch err := t.watcher.Follow(m.pid); {
	case err == nil:
		m.followed = true
	case gone(err) || errors.Is(err, unix.EINVAL): // the latter while it is being reaped
		m.endedAt = kernel.Now()
	default:
		t.fail(m.pid, fmt.Errorf("its end will not be noticed: %w", err))
	}
}

// Detach lets the agents send their last, ends the trace of every process, and begins to take the
// probes out. It must not be called while Run is running.
func (t *Tracker) Detach() {
	if t.Loader != nil {
		t.Loader.Close()
	}
	t.eachAgent(t.dismissAgent)
	for _, m := range t.members {
		t.retire(m)
	}
}

// Close waits until the probes are out.
func (t *Tracker) Close() {
	t.watcher.Close()
	t.closing.Wait()
}
