//go:build linux

// Package tracepoint records the tracepoints of AMD's kernel driver for the traced processes.
//
// Much of the driver's work for a process is done by kernel workers, so it listens to every CPU and
// drops the hits of other processes itself.
package tracepoint

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/kernel"
	"github.com/gtrace/gtrace/probes/internal/proc"
	"github.com/gtrace/gtrace/probes/internal/recorder"
)

// drainInterval lets a CPU fire 70,000 hits a second, and each stands for an ioctl or a copy.
const drainInterval = 20 * time.Millisecond

// A Listener is safe for concurrent use.
type Listener struct {
	// notes are for every process that is followed.
	notes []record.NoteInfo
	stop  chan struct{}

	mutex sync.Mutex
	// sampler is nil if there is nothing to listen to, and after Close.
	sampler   *sampler
	forwarder forwarder
}

// Listen turns the tracepoints on. Where there are none, or tracefs is out of reach, the Listener
// does nothing, and Describe says why.
func Listen(out *recorder.Recorder, sysfs string) (*Listener, error) {
	found, _ := find(sysfs)
	l := &Listener{stop: make(chan struct{})}
	if len(found.points) == 0 {
		return l, nil
	}
	var err error
	if l.sampler, err = openSampler(found.points); err != nil {
		return nil, fmt.Errorf("listen to the driver's tracepoints: %w", err)
	}
	l.forwarder = forwarder{out: out, owners: owners{sysfs: sysfs, onHost: proc.InFirstNamespace(), served: map[uint64]*process{}}}
	l.notes = found.notes(l.forwarder.owners.onHost)
	go l.run()
	return l, nil
}

func (c catalogue) notes(onHost bool) []record.NoteInfo {
	var notes []record.NoteInfo
	if len(c.unusable) > 0 {
		notes = append(notes, record.NoteInfo{
			Code:    "tracepoints_left_out",
			Message: "some of the driver's tracepoints are left out: " + strings.Join(c.unusable, ", "),
		})
	}
	if !onHost && slices.ContainsFunc(c.points, func(p *point) bool { return p.firedBy == itsWorker }) {
		notes = append(notes, record.NoteInfo{
			Code: "tracepoints_in_namespace",
			Message: "the driver's evict and restore workers are seen only from the process's first map of GPU memory in the trace, " +
				"since they name it by ids that gtrace's pid namespace hides",
			Cure: "run gtrace in the host's pid namespace",
		})
	}
	return notes
}

func (l *Listener) run() {
	tick := time.NewTicker(drainInterval)
	defer tick.Stop()
	for {
		select {
		case <-l.stop:
			return
		case <-tick.C:
			l.drainThen(func() {})
		}
	}
}

// drainThen forwards the hits so far and then acts, both under the lock, if it is listening.
func (l *Listener) drainThen(act func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.sampler != nil {
		l.forwarder.forward(l.sampler.read())
		act()
	}
}

// Follow records a process's hits from now on. The recorder must know the handle.
func (l *Listener) Follow(handle uint32, pid int) {
	l.drainThen(func() {
		if l.followed(handle) != nil {
			return
		}
		l.forwarder.owners.add(&process{handle: handle, pid: uint32(pid), since: kernel.Now()})
		for _, note := range l.notes {
			l.forwarder.out.Post(record.Note, handle, nil, note.Encode())
		}
	})
}

// Forget writes a process's last hits. It does nothing for one that is not followed.
func (l *Listener) Forget(handle uint32) {
	l.drainThen(func() {
		if p := l.followed(handle); p != nil {
			l.forwarder.forget(p)
		}
	})
}

func (l *Listener) followed(handle uint32) *process {
	return l.forwarder.owners.find(func(p *process) bool { return p.handle == handle })
}

// Close forgets every process, and turns the tracepoints off.
func (l *Listener) Close() {
	l.drainThen(func() {
		for _, p := range slices.Clone(l.forwarder.owners.processes) {
			l.forwarder.forget(p)
		}
		close(l.stop)
		l.sampler.close()
		l.sampler = nil
	})
}
