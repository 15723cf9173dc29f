package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gtrace/gtrace/export"
	"github.com/gtrace/gtrace/internal/handoff"
	"github.com/gtrace/gtrace/internal/input"
	"github.com/gtrace/gtrace/internal/output"
)

func (a *app) openCommand() *cobra.Command {
	var in inputs
	var options handoff.Options
	command := &cobra.Command{
		Use:   "open INPUT...",
		Short: "Hand a trace, or captures, to the Perfetto UI",
		Long: "Open serves a trace to the Perfetto UI in your browser, from " + handoff.DefaultListen + ". Nothing is uploaded.\n" +
			"Captures, or a folder of them, are converted first.",
		RunE: func(_ *cobra.Command, arguments []string) error {
			if err := handoff.CheckUI(options.UI); err != nil {
				return usageError{err}
			}
			if err := in.find(arguments); err != nil {
				return err
			}
			if len(in.paths) > 1 && slices.ContainsFunc(in.paths, input.IsPerfetto) {
				return usagef("Perfetto traces cannot be merged: name one of them, or their captures")
			}
			ctx, _ := interrupts()
			if options.Path = in.paths[0]; !input.IsPerfetto(options.Path) {
				folder, err := os.MkdirTemp("", "gtrace-")
				if err != nil {
					return fmt.Errorf("make a temporary folder: %w", err)
				}
				defer os.RemoveAll(folder)
				options.Path = filepath.Join(folder, filepath.Base(arguments[0])+".pftrace")
				if err := a.convert(ctx, in, options.Path, arguments); err != nil {
					return err
				}
			}
			options.Opened = a.visit
			err := handoff.Serve(ctx, options)
			if errors.Is(err, context.Canceled) {
				return errors.New("interrupted before the UI had fetched the trace")
			}
			return err
		},
	}
	command.Flags().StringVar(&options.UI, "ui", handoff.DefaultUI, "the `URL` of the Perfetto UI, for a local copy")
	in.addTo(command)
	noCompletions(command, "ui")
	return command
}

func (a *app) convert(ctx context.Context, in inputs, path string, sources []string) error {
	set, err := output.Open([]output.Spec{{Format: export.Perfetto, Path: path}})
	if err != nil {
		return err
	}
	files, err := a.export(ctx, in, input.Cut{}, set)
	a.warnIfLarge(files, sources)
	return err
}

func (a *app) visit(url string) {
	fmt.Println(url)
	if err := handoff.OpenBrowser(url); err != nil {
		a.Log.Warn().Msg(err.Error())
	}
	a.Log.Info().Msg("Waiting for the UI to fetch the trace; Ctrl-C gives up")
}
