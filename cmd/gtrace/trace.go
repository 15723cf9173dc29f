package main

import (
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gtrace/gtrace/internal/output"
)

// A traceRequest is the command line of a trace.
type traceRequest struct {
	pids     pids
	all      bool
	command  []string
	duration duration
	buffer   size
	stacks   stacks
	inject   bool
	overhead overhead
	counters interval
	outputs  []output.Spec
}

func (a *app) traceCommand() *cobra.Command {
	var request traceRequest
	var outputs []string
	command := &cobra.Command{
		Use:   "gtrace (-p PID | --all | -- COMMAND...)",
		Short: "Trace the collectives and kernels of a running GPU job",
		Long: "gtrace joins a GPU job that is already running, and traces its collectives, kernels, copies and waits.\n" +
			"It stops at Ctrl-C, after -d, or when the job ends, and prints a summary.\n\n" +
			"Formats: " + output.FormatList() + ".\nIn a path, %h is the host name, %p is gtrace's pid, and - is standard output.",
		Example: "  sudo gtrace -p \"$(pgrep -o torchrun)\" -d 10\n" +
			"  sudo gtrace --all -o job-%h.gtrace\n" +
			"  sudo gtrace -o jsonl=- -- ./train",
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, arguments []string) (err error) {
			if dash := command.ArgsLenAtDash(); dash >= 0 {
				arguments, request.command = arguments[:dash], arguments[dash:]
			}
			if err := request.pids.addStray(command, arguments); err != nil {
				return err
			}
			if err := request.checkTarget(); err != nil {
				return err
			}
			if request.outputs, err = parseOutputs(command, withDefaults(outputs), nil); err != nil {
				return err
			}
			return a.trace(request)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.VarP(&request.pids, "pid", "p", "trace these processes and their descendants, present and future")
	flags.BoolVar(&request.all, "all", false, "trace every GPU process on this machine, present and future")
	flags.VarP(&request.duration, "duration", "d", "stop after this long; a bare number is seconds")
	addOutputFlag(command, &outputs, "write `[FORMAT=]PATH`; repeatable (default: a capture, a trace and a profile here)")
	a.addProbeFlags(command, &request)
	noCompletions(command, "pid", "duration")
	return command
}

// addProbeFlags adds the flags that say how to trace.
func (a *app) addProbeFlags(command *cobra.Command, request *traceRequest) {
	flags := command.Flags()
	flags.Var(&request.stacks, "stacks", "python: record stacks, garbage collections and DataLoader waits; none: skip them (default python)")
	flags.BoolVar(&request.inject, "inject", false,
		"put the agent into the job, for times from an NVIDIA GPU's own clock; a running job is briefly held with ptrace")
	addOverheadFlag(command, &request.overhead)
	addCountersFlag(command, &request.counters)
	flags.Var(&request.buffer, "buffer", "size of the ring buffer; raise it if records are lost (default 64M)")
	a.addSysfsFlag(command)
	noCompletions(command, "buffer")
	_ = command.RegisterFlagCompletionFunc("stacks", cobra.FixedCompletions([]string{"none", "python"}, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

// withDefaults puts the default outputs in the place of a folder, or here if nothing is named.
func withDefaults(flags []string) (all []string) {
	if flags == nil {
		flags = []string{"."}
	}
	for _, flag := range flags {
		_, noFormat := output.Parse(flag)
		if info, err := os.Stat(flag); noFormat != nil && err == nil && info.IsDir() {
			all = append(all, output.Defaults(flag, time.Now())...)
		} else {
			all = append(all, flag)
		}
	}
	return all
}

func (r traceRequest) checkTarget() error {
	if len(r.command) > 0 && strings.HasPrefix(r.command[0], "-") {
		return usagef("%s is no command: gtrace's own flags go before --", r.command[0])
	}
	given := 0
	for _, isGiven := range []bool{r.pids != nil, r.all, len(r.command) > 0} {
		if isGiven {
			given++
		}
	}
	switch given {
	case 0:
		return usagef("say what to trace: -p PID, --all, or -- COMMAND")
	case 1:
		return nil
	}
	return usagef("give only one of -p, --all and -- COMMAND")
}
