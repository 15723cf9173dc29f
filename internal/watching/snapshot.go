//go:build linux

package watching

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/gtrace/gtrace/decode"
	"github.com/gtrace/gtrace/internal/hang"
	"github.com/gtrace/gtrace/internal/metrics"
	"github.com/gtrace/gtrace/probes"
)

const (
	// snapshotPatience is many times what a snapshot takes.
	snapshotPatience = time.Minute
	maxFindings      = 16
)

func (w *Watch) snapshot(ctx context.Context) (*snapshot, error) {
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
	ctx, cancel := context.WithTimeout(ctx, snapshotPatience)
	defer cancel()
	var capture bytes.Buffer
	if err := probes.Snapshot(ctx, options, &capture); err != nil {
		return nil, err
	}
	return judge(capture.Bytes())
}

func judge(capture []byte) (*snapshot, error) {
	events, err := decode.NewReader(bytes.NewReader(capture))
	if err != nil {
		return nil, err
	}
	verdict := hang.New()
	for {
		e, err := events.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		verdict.Add(e)
	}
	s := &snapshot{capture: capture}
	if !verdict.Seen() {
		return s, nil
	}
	report := verdict.Report()
	for _, f := range report.Findings[:min(len(report.Findings), maxFindings)] {
		s.verdict, s.hangs = append(s.verdict, f.Message), append(s.hangs, metrics.Hang{Cause: f.Cause, AtFault: f.String()})
	}
	if len(report.Findings) == 0 {
		s.verdict = append([]string{report.Verdict}, report.Remarks[:min(len(report.Remarks), maxFindings)]...)
	}
	return s, nil
}
