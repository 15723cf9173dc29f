package main

import (
	"github.com/spf13/cobra"
)

func (a *app) checkCommand() *cobra.Command {
	var pids pids
	command := &cobra.Command{
		Use:               "check [-p PID]",
		Short:             "Say what can be traced, how well, and why not; attaches nothing",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, arguments []string) error {
			if err := pids.addStray(command, arguments); err != nil {
				return err
			}
			return check(command.OutOrStdout(), pids, string(a.sysfs))
		},
	}
	command.Flags().VarP(&pids, "pid", "p", "look only at these processes and their descendants")
	a.addSysfsFlag(command)
	noCompletions(command, "pid")
	return command
}
