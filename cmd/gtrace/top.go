package main

import "github.com/spf13/cobra"

func (a *app) topCommand() *cobra.Command {
	var request traceRequest
	command := &cobra.Command{
		Use:   "top (-p PID | --all)",
		Short: "Show a job's ranks, collectives, kernels and straggler live",
		Long: "top shows the last five seconds of a running GPU job, and writes no file.\n" +
			"If standard output is no terminal, it prints a plain frame each second.",
		Example:           "  sudo gtrace top --all\n  sudo gtrace top -p \"$(pgrep -o torchrun)\" --inject\n  sudo gtrace top --all -d 10 >frames.txt",
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, arguments []string) error {
			if err := request.pids.addStray(command, arguments); err != nil {
				return err
			}
			if request.all == (request.pids != nil) {
				return usagef("say what to show: either -p PID or --all")
			}
			return a.top(request)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.VarP(&request.pids, "pid", "p", "show these processes and their descendants, present and future")
	flags.BoolVar(&request.all, "all", false, "show every GPU process on this machine, present and future")
	flags.VarP(&request.duration, "duration", "d", "stop after this long; a bare number is seconds")
	a.addProbeFlags(command, &request)
	noCompletions(command, "pid", "duration")
	return command
}
