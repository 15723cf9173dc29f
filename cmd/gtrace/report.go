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
	var asJSON bool
	command := &cobra.Command{
		Use:   "report INPUT... [--json]",
		Short: "Print the summary of captures",
		RunE: func(command *cobra.Command, arguments []string) error {
			if err := in.find(arguments); err != nil {
				return err
			}
			s := summary.New()
			if err := a.read(command.Context(), in, input.Cut{}, func(e *event.Event) bool { s.Add(e); return true }); err != nil {
				return err
			}
			if asJSON {
				return s.WriteJSON(os.Stdout)
			}
			return s.WriteText(os.Stdout, console.Width(os.Stdout))
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object, with findings")
	in.addTo(command)
	return command
}
