package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gtrace/gtrace/internal/hang"
	"github.com/gtrace/gtrace/internal/output"
)

// A hangRequest is the command line of gtrace hang.
type hangRequest struct {
	pids        pids
	all, asJSON bool
	duration    duration
	outputs     []output.Spec
}

func (a *app) hangCommand() *cobra.Command {
	request := hangRequest{duration: duration(hang.DefaultWatch)}
	var outputs []string
	command := &cobra.Command{
		Use:   "hang -p PID|--all [--json] [-o FILE]",
		Short: "Read a stuck job's state and name the cause; attaches nothing",
		Long: "Hang reads the communicators, queues and threads of a job, watches what moves, and names the rank at fault.\n" +
			"It stops nothing and attaches no probe. For a job on several machines, save a snapshot on each at the same\n" +
			"time, and give them all to gtrace report.",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, arguments []string) (err error) {
			if err := request.pids.addStray(command, arguments); err != nil {
				return err
			}
			if request.all == (len(request.pids) > 0) {
				return usagef("give either -p PID or --all")
			}
			if request.outputs, err = parseOutputs(command, outputs, nil); err != nil {
				return fmt.Errorf("%w; a snapshot is best saved as FILE.gtrace, and --json prints the verdict", err)
			}
			return a.hang(request)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.VarP(&request.pids, "pid", "p", "read these processes and their descendants")
	flags.BoolVar(&request.all, "all", false, "read every GPU process on this machine")
	flags.VarP(&request.duration, "duration", "d", "watch ranks that stand still for this long; make it longer than a step (default 5s)")
	flags.BoolVar(&request.asJSON, "json", false, "print one JSON object, with findings")
	flags.StringArrayVarP(&outputs, "output", "o", nil, "save the snapshot to `FILE`, such as %h.gtrace; .jsonl and .csv list its states")
	noCompletions(command, "pid", "duration")
	return command
}
