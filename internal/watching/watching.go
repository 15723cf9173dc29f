//go:build linux

// Package watching runs gtrace watch: it turns a recording into metrics, and into dumps when asked or
// when a job stalls.
package watching

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/metrics"
	"github.com/gtrace/gtrace/internal/rolling"
	"github.com/gtrace/gtrace/probes"
)

// Options are the flags that docs/reference/watch.md describes. An empty Listen or Textfile stands for none.
type Options struct {
	Probes           probes.Options
	Buffer           rolling.Options
	Dumps            string
	DumpLimit        int64
	Listen, Textfile string
	Window           time.Duration
	Log              zerolog.Logger
}

// A Watch must be ended by Close.
type Watch struct {
	options  Options
	buffer   *rolling.Buffer
	dumper   *dumper
	metrics  *metrics.Metrics
	registry *prometheus.Registry
	server   *server
	session  *probes.Session
}

// Open fails at once for an address or a path that cannot be used. It attaches nothing.
func Open(options Options) (w *Watch, err error) {
	options.Buffer.MaxBytes = int(min(int64(options.Buffer.MaxBytes), options.DumpLimit/2))
	w = &Watch{options: options, registry: prometheus.NewRegistry()}
	if w.buffer, err = rolling.New(options.Buffer); err != nil {
		return nil, err
	}
	shelf, err := newShelf(options.Dumps, options.DumpLimit)
	if err != nil {
		return nil, err
	}
	w.dumper = newDumper(w.buffer, shelf, impatient(w.snapshot, snapshotPatience), options.Log)
	w.metrics = metrics.New(w.state)
	w.registry.MustRegister(w.metrics)
	if options.Textfile != "" {
		if err := checkTextfile(options.Textfile); err != nil {
			return nil, err
		}
	}
	if options.Listen != "" {
		if w.server, err = listen(options.Listen, newHandler(w.registry, w.isRecording, w.dumper.request), options.Log); err != nil {
			return nil, err
		}
	}
	return w, nil
}

// Address returns where the Watch listens, or "".
func (w *Watch) Address() string {
	if w.server == nil {
		return ""
	}
	return w.server.listener.Addr().String()
}

// Run records from a session until ctx is done or the job has ended, and dumps for each signal. It may be
// called once.
func (w *Watch) Run(ctx context.Context, session *probes.Session, signals <-chan os.Signal) error {
	w.session = session
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	var decodeError error
	running.Go(func() { decodeError = w.buffer.Decode(w.metrics.Add); stop() })
	running.Go(func() { w.dumper.run(ctx, signals) })
	running.Go(func() { w.endWindows(ctx) })
	if w.server != nil {
		go w.server.serve()
	}
	err := session.Record(ctx, w.buffer)
	w.buffer.Close()
	stop()
	running.Wait()
	// The file outlives gtrace, and must not go on saying that a process works or has stalled.
	if w.options.Textfile != "" {
		err = errors.Join(err, writeTextfile(w.options.Textfile, w.registry))
	}
	w.Close()
	if err != nil {
		return err
	}
	return decodeError
}

// Close stops listening.
func (w *Watch) Close() {
	if w.server != nil {
		w.server.close()
	}
}

func (w *Watch) endWindows(ctx context.Context) {
	tick := time.NewTicker(w.options.Window)
	defer tick.Stop()
	for failing := false; ; {
		if w.options.Textfile != "" {
			err := writeTextfile(w.options.Textfile, w.registry)
			if err != nil && !failing {
				w.options.Log.Warn().Msgf("%v; it is tried again after each window", err)
			}
			failing = err != nil
		}
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			w.metrics.EndWindow(time.Now())
		}
	}
}

func (w *Watch) isRecording() bool {
	const patience = 30 * time.Second
	return time.Since(w.buffer.Status().Written) < patience
}

func (w *Watch) state() metrics.State {
	probed, kept := w.session.Status(), w.buffer.Status()
	state := metrics.State{
		Probed: probed.Processes, AttachFailures: probed.Failures, Records: probed.Records, Lost: probed.Lost,
		Overhead: event.Optional[float64]{Value: probed.Overhead, OK: probed.OverheadKnown}, Shed: probed.Shed,
		Skipped: kept.Skipped, KeptBytes: kept.Bytes, Kept: kept.Kept,
	}
	for _, p := range kept.Processes {
		state.Processes = append(state.Processes, metrics.Process(p))
	}
	w.dumper.describe(&state)
	return state
}
