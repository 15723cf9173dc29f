package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/gtrace/gtrace/internal/clocks"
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
		Short: "Sum up captures, and name the rank at fault",
		Long: "Report prints the summary of captures, or of logs of AMD's driver. It compares the ranks, and names\n" +
			"stragglers, slow links and idle GPUs. Of snapshots from gtrace hang it gives the verdict. It needs no root.\n\n" + timeHelp,
		RunE: func(command *cobra.Command, arguments []string) error {
			if err := in.find(arguments); err != nil {
				return err
			}
			s := summary.New()
			in.aligned = func(alignment clocks.Alignment) { s.Clocks = alignment }
			if err := a.readCut(command.Context(), in, cut, func(e *event.Event) bool { s.Add(e); return true }); err != nil {
				return err
			}
			if asJSON {
				return s.WriteJSON(os.Stdout)
			}
			width, _ := console.Size(os.Stdout)
			return s.WriteReport(os.Stdout, width)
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
