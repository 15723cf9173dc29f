package main

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gtrace/gtrace/export"
	"github.com/gtrace/gtrace/internal/clocks"
	"github.com/gtrace/gtrace/internal/input"
	"github.com/gtrace/gtrace/internal/output"
	"github.com/gtrace/gtrace/internal/summary"
	"github.com/gtrace/gtrace/internal/text"
)

// uiSlices is about what the Perfetto UI can hold in a browser tab.
const uiSlices = 3_000_000

func (a *app) exportCommand() *cobra.Command {
	var in inputs
	var cut input.Cut
	var outputs []string
	command := &cobra.Command{
		Use:   "export INPUT... -o [FORMAT=]PATH",
		Short: "Convert, merge and cut captures",
		Long: "Export converts captures, or folders of them, and merges them on one clock. It needs no root.\n" +
			"An INPUT may also be ROCr's HSA_SVM_PROFILE log, or saved lines of the SMI stream of AMD's driver,\n" +
			"or a file of i915-perf-recorder.\n\n" +
			timeHelp,
		Example: "  gtrace export captures/ --ranks 0,4-7 --from 10s --to 12s -o slow.pftrace\n" +
			"  gtrace export job.gtrace -o jsonl=- | jq 'select(.kind == \"collective\")'",
		RunE: func(command *cobra.Command, arguments []string) error {
			if outputs == nil {
				return usagef("say what to write, as in -o trace.pftrace")
			}
			if err := in.find(arguments); err != nil {
				return err
			}
			specs, err := parseOutputs(command, outputs, in.paths)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(specs, func(s output.Spec) bool { return s.Format == output.Capture }) {
				return usagef("export cannot write a capture: choose perfetto, pprof, jsonl, csv, svm-log, xpu-timer or inspector")
			}
			set, err := output.Open(specs)
			if err != nil {
				return err
			}
			ctx, _ := interrupts()
			files, err := a.export(ctx, in, cut, set)
			a.listFiles(nil, files)
			a.warnIfLarge(files, arguments)
			return err
		},
	}
	command.Flags().SortFlags = false
	addOutputFlag(command, &outputs, "write `[FORMAT=]PATH`; repeatable; - is standard output")
	addCutFlags(command, &cut)
	in.addTo(command)
	return command
}

func (a *app) export(ctx context.Context, in inputs, cut input.Cut, set *output.Set) ([]output.Result, error) {
	defer set.Abort()
	in.aligned = func(alignment clocks.Alignment) {
		if words := alignment.String(); words != "" {
			a.Log.Info().Msg(words)
		}
	}
	// The ranks that are cut out are needed to tell which is at fault.
	whole := summary.New()
	if set.TakesMarks() {
		in.beforeCut = whole.Add
	}
	if err := a.readCut(ctx, in, cut, set.Write); err != nil {
		return nil, err
	}
	set.Mark(whole.Marks())
	return set.Commit()
}

// listFiles says what has been written, and what to do with it.
func (a *app) listFiles(captures []string, files []output.Result) {
	for _, path := range captures {
		a.Log.Info().Msgf("Wrote %s", path)
	}
	for _, file := range files {
		switch {
		case file.WhyEmpty != "" && file.Format == export.XPUTimer:
			a.Log.Warn().Msgf("%s got no timelines: %s", file.Path, file.WhyEmpty)
		case file.WhyEmpty != "" && file.Format == export.Inspector:
			a.Log.Warn().Msgf("%s got no logs: %s", file.Path, file.WhyEmpty)
		case file.WhyEmpty != "":
			a.Log.Warn().Msgf("%s is empty: %s", file.Path, file.WhyEmpty)
		case file.Format == export.Perfetto:
			a.Log.Info().Msgf("Wrote the timeline: gtrace open %s", file.Path)
		case file.HasWaitingLines:
			a.Log.Info().Msgf("Wrote the profile:  go tool pprof -top -tagleaf=line -sample_index=host_wait %s", file.Path)
		case file.Format == export.Pprof:
			a.Log.Info().Msgf("Wrote the profile:  go tool pprof %s", file.Path)
		case file.Format == export.XPUTimer:
			a.Log.Info().Msgf("Wrote xpu_timer's files: xpu_timer_gen_trace_timeline --path %s", file.Path)
		case file.Format == export.Inspector:
			a.Log.Info().Msgf("Wrote Inspector's logs to %s", file.Path)
		default:
			a.Log.Info().Msgf("Wrote %s", file.Path)
		}
		for _, remark := range file.Remarks {
			a.Log.Warn().Msgf("%s: %s", file.Path, remark)
		}
	}
}

// warnIfLarge says how to cut a trace from its sources, if the UI may not hold it.
func (a *app) warnIfLarge(files []output.Result, sources []string) {
	for _, file := range files {
		if file.Slices <= uiSlices {
			continue
		}
		cure := "trace for a shorter time, or keep a capture with -o FILE.gtrace and cut that with gtrace export"
		if len(sources) > 0 {
			cure = "cut it with gtrace export " + strings.Join(sources, " ") + " --from 0s --to 1s -o part.pftrace"
		}
		a.Log.Warn().Msgf("%s has %s slices, which the Perfetto UI may not hold: %s", file.Path, text.Count(uint64(file.Slices)), cure)
	}
}
