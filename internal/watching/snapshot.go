//go:build linux

package watching

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/gtrace/gtrace/decode"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/hang"
	"github.com/gtrace/gtrace/internal/metrics"
	"github.com/gtrace/gtrace/internal/rolling"
	"github.com/gtrace/gtrace/probes"
)

const (
	// snapshotPatience is many times what a snapshot takes.
	snapshotPatience = 90 * time.Second
	maxFindings      = 16
)

// A snapshot is a whole capture of the processes' state, and what it shows. Only that of a stall has hangs.
type snapshot struct {
	capture []byte
	verdict []string
	hangs   []metrics.Hang
}

type takeSnapshot func(ctx context.Context, stalled []rolling.Process) (*snapshot, error)

// impatient asks a snapshot to end after half of the patience, and then leaves it behind. No context ends a read
// of a job's memory while a stuck driver holds the lock on it, and the dump is then wanted most.
func impatient(take takeSnapshot, patience time.Duration) takeSnapshot {
	var taking sync.Mutex
	return func(ctx context.Context, stalled []rolling.Process) (*snapshot, error) {
		if !taking.TryLock() {
			return nil, errors.New("an earlier one still waits to read a process")
		}
		ctx, cancel := context.WithTimeout(ctx, patience/2)
		defer cancel()
		var taken *snapshot
		done := make(chan error, 1)
		go func() {
			var err error
			taken, err = take(ctx, stalled)
			taking.Unlock()
			done <- err
		}()
		select {
		case err := <-done:
			return taken, err
		case <-time.After(patience):
			return nil, fmt.Errorf("a process could not be read within %s: dmesg may show what holds it", patience)
		}
	}
}

func (w *Watch) snapshot(ctx context.Context, stalled []rolling.Process) (*snapshot, error) {
	options := probes.Options{All: w.options.Probes.All}
	// The pids that were given may have ended long ago, and left their descendants or gone to strangers.
	if !options.All {
		for _, p := range w.buffer.Status().Processes {
			options.PIDs = append(options.PIDs, p.ID.PID)
		}
		if slices.Sort(options.PIDs); len(options.PIDs) == 0 {
			return nil, errors.New("no process has a GPU library loaded")
		}
	}
	var capture bytes.Buffer
	if err := probes.Snapshot(ctx, options, hang.DefaultWatch, &capture); err != nil {
		return nil, err
	}
	return judge(capture.Bytes(), stalled)
}

func judge(capture []byte, stalled []rolling.Process) (*snapshot, error) {
	events, err := decode.NewReader(bytes.NewReader(capture))
	if err != nil {
		return nil, err
	}
	v := newVerdicts(stalled)
	for {
		e, err := events.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		v.add(e)
	}
	s := &snapshot{capture: capture}
	s.verdict, s.hangs = v.conclude()
	return s, nil
}

// verdicts has one on the whole machine, which names the cause, and one on the stalled processes alone.
type verdicts struct {
	stalled        []rolling.Process
	all, ofStalled *hang.Verdict
}

func newVerdicts(stalled []rolling.Process) verdicts {
	return verdicts{stalled, hang.New(), hang.New()}
}

func (v verdicts) add(e *event.Event) {
	v.all.Add(e)
	if e.Process != nil && slices.ContainsFunc(v.stalled, func(p rolling.Process) bool { return p.ID.PID == e.Process.ID.PID }) {
		v.ofStalled.Add(e)
	}
}

func (v verdicts) conclude() (lines []string, hangs []metrics.Hang) {
	if !v.all.Seen() {
		return nil, nil
	}
	report := v.all.Report()
	if len(report.Findings) == 0 {
		return append([]string{report.Verdict}, report.Remarks[:min(len(report.Remarks), maxFindings)]...), nil
	}
	// A server may be idle for days, and another job's pause for a checkpoint must not pass for its hang.
	own := v.ofStalled.Report().Verdict
	for _, f := range report.Findings[:min(len(report.Findings), maxFindings)] {
		if lines = append(lines, f.Message); own == hang.Stuck || own == hang.Unclear {
			hangs = append(hangs, metrics.Hang{Cause: f.Cause, AtFault: f.String()})
		}
	}
	return lines, hangs
}
