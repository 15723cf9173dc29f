package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gtrace/gtrace/internal/agentlib"
)

func (a *app) agentCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "agent install DIR",
		Short: "Prepare a job for times from an NVIDIA GPU's own clock",
		Args:  cobra.ArbitraryArgs,
		RunE:  func(*cobra.Command, []string) error { return usagef("say what to do: gtrace agent install DIR") },
	}
	command.AddCommand(&cobra.Command{
		Use:   "install DIR",
		Short: "Write the agent into DIR, and print the variables that make a job load it",
		Long: "The agent is a small library that times collectives, kernels and copies by an NVIDIA GPU's own clock.\n" +
			"It sleeps in the job until gtrace attaches. DIR must have the same path where the job runs.",
		Example: "  vars=$(gtrace agent install ~/.gtrace) && export $vars && torchrun train.py\n" +
			"  gtrace agent install /opt/gtrace > agent.env",
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(command *cobra.Command, arguments []string) error {
			if len(arguments) != 1 || arguments[0] == "" {
				return usagef("name one folder for the agent")
			}
			path, err := agentlib.Install(arguments[0])
			if err != nil {
				return err
			}
			if _, err := fmt.Fprintln(command.OutOrStdout(), strings.Join(a.agentVariables(path), "\n")); err != nil {
				return err
			}
			a.Log.Info().Msgf("The agent is at %s. Start the job with these variables; sudo gtrace -p PID then wakes it", path)
			return nil
		},
	})
	return command
}

func (a *app) agentVariables(path string) []string {
	settings, warnings := agentlib.Variables(path, os.Getenv)
	for _, warning := range warnings {
		a.Log.Warn().Msg(warning)
	}
	return settings
}
