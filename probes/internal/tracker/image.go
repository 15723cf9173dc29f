//go:build linux

package tracker

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/agentload"
	"github.com/gtrace/gtrace/probes/internal/bpf"
	"github.com/gtrace/gtrace/probes/internal/child"
	"github.com/gtrace/gtrace/probes/internal/cuda"
	"github.com/gtrace/gtrace/probes/internal/kernel"
	"github.com/gtrace/gtrace/probes/internal/library"
	"github.com/gtrace/gtrace/probes/internal/privilege"
	"github.com/gtrace/gtrace/probes/internal/proc"
	"github.com/gtrace/gtrace/probes/internal/python"
	"github.com/gtrace/gtrace/probes/internal/recorder"
	"github.com/gtrace/gtrace/probes/internal/space"
	"github.com/gtrace/gtrace/probes/internal/survey"
)

// shortestGPUJob is less than it takes to create a CUDA context. A process that came and went in
// less has done no GPU work.
const shortestGPUJob = 100 * time.Millisecond

// An image is a program that a process runs, once it has a GPU library.
type image struct {
	bpf.Process
	space *space.Space
	entry recorder.Entry
	// live is set once it has a probe.
	live bool
	// offered is set once the Loader knows of it.
	offered bool
	// silentSince is when the main thread ended and took the perf events with it, or 0.
	silentSince int64
	// attached holds a group of probes for each library, so that each can be taken out on its own.
	attached map[*library.Library]*attachment
	// limit is nil unless the overhead has one.
	limit *imageLimit
	meter meter
}

// examine brings a process's probes in line with what it has mapped.
func (t *Tracker) examine(m *member) error {
	if m.image != nil && (!m.image.space.Alive() || t.programs.Replaced(m.image.Process)) {
		t.retire(m)
		m.execs++
	}
	err := t.reconcile(m)
	if gone(err) && !t.recording && proc.MainThreadEnded(m.pid) {
		err = proc.ErrMainThreadEnded
	}
	switch {
	case gone(err):
		if t.recording && m.image == nil && kernel.Now()-m.unseenSince > int64(shortestGPUJob) && !child.Is(m.pid) {
			t.recorder.Note(0, processMissed)
		}
		return nil
	case err != nil:
		err = privilege.Explain(err, privilege.Reading...)
		t.fail(m.pid, err)
		return fmt.Errorf("attach to pid %d: %w", m.pid, err)
	}
	return nil
}

func gone(err error) bool {
	return errors.Is(err, space.ErrGone) || errors.Is(err, os.ErrNotExist) || errors.Is(err, unix.ESRCH)
}

func (t *Tracker) reconcile(m *member) error {
	var addresses *space.Space
	if m.image != nil {
		addresses = m.image.space
	} else {
		var err error
		if addresses, err = space.New(t.files, m.pid); err != nil {
			return err
		}
		defer func() {
			if m.image == nil {
				addresses.Close()
			}
		}()
	}
	if err := addresses.Refresh(); err != nil {
		return err
	}
	targets, notes, release := survey.Targets(addresses)
	defer release()
	if m.image == nil && len(targets) > 0 {
		if err := t.admit(m, addresses); err != nil {
			return err
		}
	}
	if m.image == nil {
		return nil
	}
	t.recorder.Note(m.image.Handle, notes...)
	// Stacks come first, so that no call is without one.
	if t.Python != nil {
		t.Python.Follow(python.Process{Process: m.image.Process, Entry: m.image.entry, Space: addresses})
	}
	err := t.attach(m, targets)
	if _, nvidia := survey.Find(targets, &cuda.Driver); nvidia && t.Loader != nil && m.image != nil && !m.image.offered {
		m.image.offered = true
		t.Loader.Follow(agentload.Process{PID: m.pid, Entry: m.image.entry, Space: addresses})
	}
	return err
}

// admit starts to trace a process, unless it is only borrowing its parent's memory, or works for gtrace.
func (t *Tracker) admit(m *member, addresses *space.Space) error {
	info, parent, err := proc.Describe(m.pid)
	if err != nil || proc.ShareMemory(m.pid, parent) || child.Is(m.pid) {
		return err
	}
	process, err := t.programs.Admit(m.pid, survey.ReturnsAreSafe())
	if err != nil {
		return err
	}
	image := &image{Process: process, space: addresses, attached: map[*library.Library]*attachment{}}
	info.Execs, info.Attached, info.NoReturns = m.execs, kernel.Now(), !image.Returns
	info.NoStacks = t.Python == nil
	image.entry = t.recorder.Add(image.Handle, info, addresses)
	image.meter.at = time.Duration(info.Attached)
	if t.limiter.Overhead > 0 {
		image.limit = t.newLimit(image.entry)
	}
	m.image = image
	if !image.Returns {
		t.recorder.Note(image.Handle, survey.NoReturns)
	}
	return nil
}

// retire ends the trace of a process's image, if it has one.
func (t *Tracker) retire(m *member) {
	if m.image == nil {
		return
	}
	// The main thread also ends when the whole process does, a moment before the others.
	if since := m.image.silentSince; since != 0 && (m.image.space.Alive() || kernel.Now()-since > int64(shortestGPUJob)) {
		t.gap(m.image, since, mainThreadEnded)
	}
	for l, a := range m.image.attached {
		// A pointer that cannot be read any more is no sign that it was never set.
		if t.recording && !a.probed() && len(a.awaited) > 0 {
			t.gap(m.image, a.began, notYetProbed(l.Table.Name))
		}
		t.drop(m.image, a)
	}
	t.AMD.Forget(m.image.Handle)
	if t.Python != nil {
		t.closing.Go(t.Python.Forget(m.image.Handle).Close)
	}
	fields := record.Fields{}
	if counters, err := t.programs.Dismiss(m.image.Process); err == nil {
		fields[record.DetachHits], fields[record.DetachLostTotal] = counters.Hits, counters.Lost
		if counters.StacksLost > 0 {
			t.recorder.Note(m.image.Handle, stacksLost(counters.StacksLost))
		}
		if t.programs.Calibrated() {
			fields[record.DetachCost] = counters.Cost
		}
	}
	t.recorder.Post(record.Detach, m.image.Handle, fields, nil)
	if m.image.live {
		t.traced.Add(-1)
	}
	m.image = nil
}
