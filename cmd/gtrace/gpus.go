package main

import (
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gtrace/gtrace/export"
	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/internal/output"
)

// A gpusRequest is the command line of gtrace gpus. It asks for the list if it has no choice.
type gpusRequest struct {
	choice   counter.Choice
	interval interval
	duration duration
	asJSON   bool
	outputs  []output.Spec
}

func (a *app) gpusCommand() *cobra.Command {
	var request gpusRequest
	var outputs []string
	command := &cobra.Command{
		Use:   "gpus [--vgpu ID|global|all]",
		Short: "List physical and virtual GPUs, or stream their counters",
		Long: "gpus lists this machine's GPUs, and their virtual ones with their ids. With --vgpu it streams the counters of\n" +
			"one virtual GPU, of the whole GPUs (global), or of those and each process (all). It needs no BPF, and says when\n" +
			"it needs root.",
		Example:           "  gtrace gpus\n  sudo gtrace gpus --vgpu 2\n  sudo gtrace gpus --vgpu all --interval 200ms -d 60 -o csv=-",
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, arguments []string) (err error) {
			if len(arguments) > 0 {
				return usagef("unexpected argument %q: choose a virtual GPU as --vgpu ID", arguments[0])
			}
			if request.choice == "" && slices.ContainsFunc([]string{"interval", "duration", "output"}, command.Flags().Changed) {
				request.choice = counter.All
			}
			if request.outputs, err = parseOutputs(command, outputs, nil); err != nil {
				return err
			}
			for i := range request.outputs {
				request.outputs[i].CountersOnly = true
			}
			if err := request.check(); err != nil {
				return err
			}
			return a.gpus(request)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.Var(&request.choice, "vgpu", "stream these counters; an id or a UUID from the list")
	flags.Var(&request.interval, "interval", "the time between readings; a bare number is seconds (default 1s)")
	flags.VarP(&request.duration, "duration", "d", "stop after this long")
	flags.StringArrayVarP(&outputs, "output", "o", nil, "write `[FORMAT=]PATH` as csv, jsonl or perfetto; - is standard output")
	flags.BoolVar(&request.asJSON, "json", false, "print the list as one JSON object")
	a.addSysfsFlag(command)
	noCompletions(command, "vgpu", "interval", "duration")
	return command
}

func (r gpusRequest) check() error {
	if r.asJSON && r.choice != "" {
		return usagef("--json is for the list: stream counters as JSON with -o jsonl=-")
	}
	for _, spec := range r.outputs {
		if !slices.Contains([]export.Format{export.CSV, export.JSONL, export.Perfetto}, spec.Format) {
			return usagef("gpus cannot write %s: choose csv, jsonl or perfetto", spec.Format)
		}
	}
	if r.duration > 0 && time.Duration(r.duration) < r.interval.orSecond() {
		return usagef("-d is shorter than the interval of %s: lengthen it, or shorten --interval", r.interval.orSecond())
	}
	return nil
}
