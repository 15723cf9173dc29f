package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/gtrace/gtrace/internal/console"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/rolling"
	"github.com/gtrace/gtrace/internal/top"
	"github.com/gtrace/gtrace/probes"
)

func (a *app) top(request traceRequest) error {
	buffer, err := rolling.New(rolling.Options{})
	if err != nil {
		return err
	}
	interrupted, _ := interrupts()
	// Go's own answer to SIGQUIT would leave the terminal raw.
	ctx, stop := signal.NotifyContext(interrupted, syscall.SIGQUIT)
	defer stop()
	model := new(top.Model)
	options := a.probeOptions(request)
	options.Inject, options.Warn = request.inject, model.Warn
	session, err := probes.Attach(options)
	if err != nil {
		return err
	}
	defer a.detach(session)
	model.Begin(time.Now())
	if request.duration > 0 {
		defer time.AfterFunc(time.Duration(request.duration), stop).Stop()
	}

	var running sync.WaitGroup
	var recordError, decodeError error
	var ended bool
	running.Go(func() {
		defer buffer.Close()
		recordError = session.Record(ctx, buffer)
		ended = recordError == nil && ctx.Err() == nil
	})
	running.Go(func() {
		defer stop()
		decodeError = buffer.Decode(model.Add)
	})
	err = a.showFrames(ctx, func() *top.Frame { return model.Frame(time.Now(), topStatus(session, buffer, request)) })
	stop()
	if running.Wait(); ended {
		a.Log.Info().Msg("The job has ended")
	}
	return cmp.Or(recordError, decodeError, err)
}

func (a *app) showFrames(ctx context.Context, next func() *top.Frame) error {
	if console.IsTerminal(os.Stdout) && os.Getenv("TERM") != "dumb" {
		return top.Show(ctx, os.Stdin, os.Stdout, next)
	}
	a.Log.Info().Msg("Tracing, with a frame each second")
	if err := top.Print(ctx, os.Stdout, next); !errors.Is(err, syscall.EPIPE) {
		return err
	}
	return nil
}

func topStatus(session *probes.Session, buffer *rolling.Buffer, request traceRequest) top.Status {
	s := session.Status()
	status := top.Status{
		Processes: s.Processes, Failures: s.Failures, Lost: s.Lost, Shed: s.Shed, NoStacks: request.stacks.none,
		Overhead: event.Optional[float64]{Value: s.Overhead, OK: s.OverheadKnown}, Idle: map[event.ProcessID]time.Duration{},
	}
	for _, p := range buffer.Status().Processes {
		status.Idle[p.ID] = p.Idle.Value
	}
	return status
}
