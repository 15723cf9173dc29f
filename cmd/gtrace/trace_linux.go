package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/agentlib"
	"github.com/gtrace/gtrace/internal/console"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/input"
	"github.com/gtrace/gtrace/internal/launch"
	"github.com/gtrace/gtrace/internal/output"
	"github.com/gtrace/gtrace/internal/summary"
	"github.com/gtrace/gtrace/internal/text"
	"github.com/gtrace/gtrace/probes"
)

func check(out io.Writer, pids []int, sysfs string) error {
	return probes.Check(out, probes.Options{PIDs: pids, Sysfs: sysfs})
}

func (a *app) probeOptions(r traceRequest) probes.Options {
	return probes.Options{
		PIDs: r.pids, All: r.all, BufferSize: int(r.buffer), Sysfs: string(a.sysfs), NoStacks: r.stacks.none, MaxOverhead: float64(r.overhead),
		CounterInterval: r.counters.Duration, NoCounters: r.counters.none,
	}
}

// A tracing is one run of the trace command.
type tracing struct {
	*app
	traceRequest
	captures *output.Captures
	exports  *output.Set
	session  *probes.Session
	summary  *summary.Summary
}

func (a *app) trace(request traceRequest) (err error) {
	t := &tracing{app: a, traceRequest: request, summary: summary.New()}
	options := a.probeOptions(request)
	var job *exec.Cmd
	if len(t.command) > 0 {
		if job, err = launch.Prepare(t.command); err != nil {
			return err
		}
		options.PIDs = []int{os.Getpid()}
	}
	if t.inject && job != nil {
		path, err := agentlib.InstallForEveryone()
		if err != nil {
			return err
		}
		job.Env = append(job.Environ(), t.agentVariables(path)...)
	}
	options.Inject = t.inject && job == nil
	options.Warn = func(message string) { t.Log.Warn().Msg(message) }
	if err := t.openOutputs(); err != nil {
		return err
	}
	defer t.captures.Abort()
	defer t.exports.Abort()

	recording, exporting := interrupts()
	if t.session, err = probes.Attach(options); err != nil {
		return err
	}
	defer a.detach(t.session)
	if job == nil {
		return t.run(recording, exporting)
	}
	return t.runWithJob(recording, exporting, job)
}

func (t *tracing) openOutputs() (err error) {
	var exports []output.Spec
	if t.captures, exports, err = output.OpenCaptures(t.outputs); err == nil {
		if t.exports, err = output.Open(exports); err != nil {
			t.captures.Abort()
		}
	}
	return err
}

func (a *app) detach(session *probes.Session) {
	defer a.Show(func() string { return "Waiting for the kernel to take the probes out" })()
	session.Close()
}

// runWithJob traces a command until it ends. If the trace ends first, the command goes on.
func (t *tracing) runWithJob(recording, exporting context.Context, job *exec.Cmd) error {
	t.Log.Info().Msgf("Tracing %s and its descendants", t.command[0])
	if err := job.Start(); err != nil {
		return launch.Explain(t.command[0], err)
	}
	recording, stop := context.WithCancel(recording)
	ended := make(chan int, 1)
	go func() {
		_ = job.Wait() // its status says all
		ended <- launch.Status(job.ProcessState)
		stop()
	}()
	err := t.run(recording, exporting)
	if len(ended) == 0 {
		t.Log.Info().Msgf("The trace has ended; waiting for %s (pid %d), which goes on", t.command[0], job.Process.Pid)
	}
	select {
	case t.status = <-ended:
		return err
	case <-exporting.Done():
		return cmp.Or(err, context.Cause(exporting))
	}
}

// run records, and then makes the outputs from the capture. Decoding waits for the end of the trace
// so as not to take a core from the job, unless someone is reading an output live.
func (t *tracing) run(recording, exporting context.Context) error {
	recording, stop := context.WithCancel(recording)
	defer stop()
	if t.duration > 0 {
		defer time.AfterFunc(time.Duration(t.duration), stop).Stop()
	}
	var recordError, decodeError error
	if t.exports.Live() {
		t.exports.Failed, t.captures.Spool.Idle = stop, t.exports.Flush
		decoded := make(chan error)
		go func() { err := t.decode(exporting); stop(); decoded <- err }()
		recordError, decodeError = t.record(recording), <-decoded
	} else if recordError = t.record(recording); recordError == nil {
		hide := t.ShowProgress("Writing the outputs", t.captures.Spool.Progress)
		decodeError = t.decode(exporting)
		hide()
	}
	if err := cmp.Or(recordError, decodeError); err != nil {
		if kept := t.captures.Paths(); len(kept) > 0 && recordError == nil {
			return fmt.Errorf("%w; the capture is whole: see gtrace report %s, and gtrace export", err, kept[0])
		} else if len(kept) > 0 {
			return fmt.Errorf("%w; gtrace export can read what reached %s", err, kept[0])
		}
		return err
	}
	return t.finish()
}

func (t *tracing) record(ctx context.Context) error {
	defer t.captures.Spool.Close()
	if len(t.command) == 0 {
		t.captures.Published = t.announce
	}
	// The status line would tangle with a command's own output, or with live events.
	shared := len(t.command) > 0 || t.exports.Live() && console.IsTerminal(os.Stdout)
	if began := time.Now(); !shared {
		defer t.Show(func() string {
			status := t.session.Status()
			line := fmt.Sprintf("%s  %s  %s  %s lost", time.Since(began).Round(time.Second), processes(status.Processes),
				text.Plural(status.Records, "record"), text.Count(status.Lost))
			if len(status.Shed) > 0 {
				line += "  " + event.ShedName(status.Shed)
			}
			return line
		})()
	}
	err := t.session.Record(ctx, t.captures)
	if err == nil && ctx.Err() == nil {
		t.Log.Info().Msg("The job has ended")
	}
	return err
}

func (t *tracing) announce() {
	what, until := processes(t.session.Status().Processes), "until Ctrl-C"
	if t.all {
		what += ", and any that load a GPU library,"
	}
	if t.duration > 0 {
		until = "for " + time.Duration(t.duration).String()
	}
	t.Log.Info().Msgf("Tracing %s %s", what, until)
	if failures := t.session.Status().Failures; failures > 0 {
		t.Log.Warn().Msgf("%s could not be given all their probes: gtrace check says why", processes(failures))
	}
}

func processes(n int) string { return text.Plural(uint64(n), "process") }

func (t *tracing) decode(ctx context.Context) error {
	events := input.Stream{Complete: !t.exports.Live()}
	if err := events.Add("the capture", t.captures.Spool); err != nil {
		return err
	}
	return events.Each(ctx, func(e *event.Event) bool {
		t.summary.Add(e)
		t.exports.Write(e)
		return true
	})
}

func (t *tracing) finish() error {
	captures := t.captures.Paths()
	t.exports.Mark(t.summary.Marks())
	files, exportError := t.exports.Commit()
	captureError := t.captures.Commit()
	out := os.Stdout
	if slices.ContainsFunc(t.outputs, output.Spec.IsStdout) {
		out = os.Stderr
	}
	summaryError := printSummary(t.summary, out, len(captures)+len(files))
	t.listFiles(captures, files)
	t.warnIfLarge(files, captures)
	return cmp.Or(captureError, exportError, summaryError)
}
