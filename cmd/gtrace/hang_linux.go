package main

import (
	"cmp"
	"encoding/json"
	"os"
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/console"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/hang"
	"github.com/gtrace/gtrace/internal/input"
	"github.com/gtrace/gtrace/internal/output"
	"github.com/gtrace/gtrace/probes"
)

func (a *app) hang(request hangRequest) error {
	captures, others, err := output.OpenCaptures(request.outputs)
	if err != nil {
		return err
	}
	defer captures.Abort()
	exports, err := output.Open(others)
	if err != nil {
		return err
	}
	defer exports.Abort()

	watching, reading := interrupts()
	hide := a.Show(func() string { return "Watching what moves, for up to " + time.Duration(request.duration).String() })
	err = probes.Snapshot(watching, probes.Options{PIDs: request.pids, All: request.all}, time.Duration(request.duration), captures)
	captures.Spool.Close()
	if hide(); err != nil {
		return err
	}

	verdict := hang.New()
	var events input.Stream
	if err := events.Add("the snapshot", captures.Spool); err != nil {
		return err
	}
	if err := events.Each(reading, func(e *event.Event) bool { verdict.Add(e); exports.Write(e); return true }); err != nil {
		return err
	}
	saved := captures.Paths()
	files, exportError := exports.Commit()
	captureError := captures.Commit()
	printError := request.print(verdict.Report())
	for _, file := range files {
		saved = append(saved, file.Path)
	}
	for _, path := range saved {
		a.Log.Info().Msgf("Saved %s", path)
	}
	return cmp.Or(captureError, exportError, printError)
}

func (r hangRequest) print(report *hang.Report) error {
	out := os.Stdout
	if slices.ContainsFunc(r.outputs, output.Spec.IsStdout) {
		out = os.Stderr
	}
	if r.asJSON {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(report)
	}
	width, _ := console.Size(out)
	return report.WriteText(out, width)
}
