//go:build linux

package watching

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/metrics"
	"github.com/gtrace/gtrace/internal/outfile"
	"github.com/gtrace/gtrace/internal/rolling"
)

const onStall, onSignal, onRequest = "stall", "signal", "request"

var reasons = []string{onStall, onSignal, onRequest}

var errEnding = errors.New("gtrace watch is ending")

// A dumper writes one dump at a time.
type dumper struct {
	buffer   *rolling.Buffer
	shelf    *shelf
	snapshot takeSnapshot
	log      zerolog.Logger
	requests chan chan<- outcome
	ended    chan struct{}

	mutex    sync.Mutex
	counts   map[string]metrics.Dumps
	stalls   uint64
	hangs    []lastingHang
	busy     bool
	last     time.Time
	lastTook time.Duration
}

type outcome struct {
	path string
	err  error
}

// A lastingHang holds for as long as any of its processes stays stalled.
type lastingHang struct {
	processes []rolling.Process
	findings  []metrics.Hang
}

func newDumper(buffer *rolling.Buffer, shelf *shelf, take takeSnapshot, log zerolog.Logger) *dumper {
	d := &dumper{
		buffer: buffer, shelf: shelf, snapshot: take, log: log,
		requests: make(chan chan<- outcome), ended: make(chan struct{}), counts: map[string]metrics.Dumps{},
	}
	for _, reason := range reasons {
		d.counts[reason] = metrics.Dumps{}
	}
	return d
}

// run completes a dump that it has begun, even if ctx ends.
func (d *dumper) run(ctx context.Context, signals <-chan os.Signal) {
	defer close(d.ended)
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
			d.dump(ctx, onSignal, d.buffer.Recent(ctx), nil)
		case reply := <-d.requests:
			reply <- d.dump(ctx, onRequest, d.buffer.Recent(ctx), nil)
		case <-d.buffer.Grown():
			if stall := d.buffer.TakeStall(); stall != nil {
				d.noteStall(stall)
				d.dump(ctx, onStall, stall.Window, stall.Processes)
			}
		}
	}
}

func (d *dumper) request(ctx context.Context) (string, error) {
	reply := make(chan outcome, 1)
	select {
	case d.requests <- reply:
		result := <-reply
		return result.path, result.err
	case <-d.ended:
		return "", errEnding
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (d *dumper) noteStall(stall *rolling.Stall) {
	var who finding.Who
	for _, p := range stall.Processes {
		who.Add(finding.Identity{PID: p.ID.PID})
	}
	d.log.Warn().Msgf("stall: no progress for %s in %s", stall.Processes[0].Idle.Value.Round(100*time.Millisecond), who)
	d.change(func() {
		d.stalls++
		d.hangs = slices.DeleteFunc(d.hangs, func(h lastingHang) bool {
			return h.hasAny(func(id event.ProcessID) bool {
				return slices.ContainsFunc(stall.Processes, func(p rolling.Process) bool { return p.ID == id })
			})
		})
	})
}

func (d *dumper) dump(ctx context.Context, reason string, window *rolling.Window, stalled []rolling.Process) (result outcome) {
	if window == nil {
		return outcome{err: errEnding}
	}
	began := time.Now()
	d.change(func() { d.busy = true })
	state, err := d.snapshot(ctx, stalled)
	if err != nil {
		d.log.Warn().Msgf("the dump has no snapshot: %v", err)
		state = new(snapshot)
	}
	// The verdict comes first, since the disk may be full or hang.
	for _, line := range state.verdict {
		d.log.Info().Msg("Verdict: " + line)
	}
	if len(state.hangs) > 0 {
		d.change(func() { d.hangs = append(d.hangs, lastingHang{stalled, state.hangs}) })
	}
	result.path, result.err = d.write(began, reason, window, state.capture)
	d.change(func() {
		count := d.counts[reason]
		if result.err != nil {
			count.Failed++
		} else {
			count.Written++
			d.last, d.lastTook = time.Now(), time.Since(began)
		}
		d.counts[reason], d.busy = count, false
	})
	if result.err != nil {
		d.log.Warn().Msgf("no dump: %v", result.err)
	} else {
		d.log.Info().Msgf("Dumped %s", result.path)
	}
	return result
}

func (d *dumper) write(at time.Time, reason string, window *rolling.Window, snapshot []byte) (string, error) {
	pieces, err := window.Capture()
	if err != nil {
		return "", err
	}
	contents := []outfile.Content{{Name: captureName, Pieces: pieces}}
	if snapshot != nil {
		contents = append(contents, outfile.Content{Name: snapshotName, Pieces: [][]byte{snapshot}})
	}
	return d.shelf.put(at, reason, contents)
}

func (d *dumper) change(change func()) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	change()
}

func (h lastingHang) hasAny(matches func(event.ProcessID) bool) bool {
	return slices.ContainsFunc(h.processes, func(p rolling.Process) bool { return matches(p.ID) })
}

// describe adds the stalls and the dumps to a state.
func (d *dumper) describe(state *metrics.State) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	stalled := map[event.ProcessID]bool{}
	for _, p := range d.buffer.Status().Processes {
		stalled[p.ID] = p.Stalled
	}
	d.hangs = slices.DeleteFunc(d.hangs, func(h lastingHang) bool {
		return !h.hasAny(func(id event.ProcessID) bool { return stalled[id] })
	})
	for _, h := range d.hangs {
		state.Hangs = append(state.Hangs, h.findings...)
	}
	state.Stalls, state.Dumps, state.Dumping = d.stalls, maps.Clone(d.counts), d.busy
	state.LastDump, state.LastDumpTook = d.last, d.lastTook
}
