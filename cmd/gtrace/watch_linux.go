package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/gtrace/gtrace/internal/rolling"
	"github.com/gtrace/gtrace/internal/watching"
	"github.com/gtrace/gtrace/probes"
)

func (a *app) watch(r watchRequest) error {
	// SIGUSR1 is caught from the start, so that one which comes early is not lost.
	dumpSignals := make(chan os.Signal, 1)
	signal.Notify(dumpSignals, syscall.SIGUSR1)
	options := probes.Options{
		PIDs: r.pids, All: r.all, BufferSize: int(r.buffer), Sysfs: string(a.sysfs), NoStacks: r.stacks.none,
		Inject: r.inject, MaxOverhead: float64(r.maxOverhead), Warn: func(message string) { a.Log.Warn().Msg(message) },
		CounterInterval: r.counters.Duration, NoCounters: r.counters.none,
	}
	watch, err := watching.Open(watching.Options{
		Probes: options, Buffer: rolling.Options{Keep: r.keep.Duration, MaxBytes: int(r.keepBytes), Stall: r.stall.Duration},
		Dumps: r.dumps, DumpLimit: int64(r.dumpLimit), Listen: string(r.listen), Textfile: r.textfile, Window: r.window.Duration, Log: a.Log,
	})
	if err != nil {
		return err
	}
	defer watch.Close()
	ctx, _ := interrupts()
	session, err := probes.Attach(options)
	if err != nil {
		return err
	}
	defer session.Close()
	if r.duration > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, time.Duration(r.duration))
		defer cancel()
	}
	a.announceWatch(r, watch.Address(), session.Status())
	if err = watch.Run(ctx, session, dumpSignals); err == nil && ctx.Err() == nil {
		a.Log.Info().Msg("The job has ended")
	}
	return err
}

func (a *app) announceWatch(r watchRequest, address string, status probes.Status) {
	if address != "" {
		a.Log.Info().Msgf("Metrics are at http://%s/metrics", address)
	}
	what := processes(status.Processes)
	if r.all {
		what += ", and any that load a GPU library"
	}
	a.Log.Info().Msgf("Tracing %s; kill -USR1 %d writes a dump to %s", what, os.Getpid(), r.dumps)
	if status.Failures > 0 {
		a.Log.Warn().Msgf("%s could not be given all their probes: gtrace check says why", processes(status.Failures))
	}
}
