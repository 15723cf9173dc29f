package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/gtrace/gtrace/internal/console"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/input"
	"github.com/gtrace/gtrace/internal/summary"
)

func (a *app) reportCommand() *cobra.Command {
	var in inputs
	var cut input.Cut
	var asJSON bool
	command := &cobra.Command{
		Use:   "report INPUT... [--json]",
		Short: "Print the summary of captures, or of logs of AMD's driver",
		Long:  "Report prints the summary of captures, or of logs of AMD's driver. It needs no root.\n\n" + timeHelp,
		RunE: func(command *cobra.Command, arguments []string) error {
			if err := in.find(arguments); err != nil {
				return err
			}
			s := summary.New()
			if err := a.readCut(command.Context(), in, cut, func(e *event.Event) bool { s.Add(e); return true }); err != nil {
				return err
			}
			if asJSON {
				return s.WriteJSON(os.Stdout)
			}
			return printSummary(s, os.Stdout, 0)
		},
	}
	command.Flags().SortFlags = false
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object, with findings")
	addCutFlags(command, &cut)
	in.addTo(command)
	return command
}

// printSummary leaves room on a terminal for some lines after it, and for the prompt.
func printSummary(s *summary.Summary, out *os.File, linesAfter int) error {
	width, height := console.Size(out)
	if height > 0 {
		height = max(height-linesAfter-1, 1)
	}
	return s.WriteText(out, width, height)
}
