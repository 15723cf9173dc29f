// Command gtrace traces the collectives and kernels of a GPU job that is already running.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gtrace/gtrace/internal/console"
)

// version is set by the Makefile.
var version string

// An app holds what every command shares.
type app struct {
	*console.Console
	// status is the exit status of the command that was traced.
	status int
	sysfs  folder
}

// A usageError is a command line that cannot be right, whatever the machine's state.
type usageError struct{ error }

func usagef(format string, arguments ...any) error {
	return usageError{fmt.Errorf(format, arguments...)}
}

func main() { os.Exit(run()) }

func run() int {
	// Events are reused and make little garbage, so a tight heap costs no time.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25)
	}
	a := &app{Console: console.New(os.Stderr)}
	root := a.traceCommand()
	root.AddCommand(a.exportCommand(), a.reportCommand(), a.openCommand(), a.watchCommand(), a.checkCommand(), a.hangCommand(), a.topCommand(), a.gpusCommand(), a.agentCommand(), manCommand())
	root.Version, root.SilenceErrors, root.SilenceUsage = buildVersion(), true, true
	root.SetVersionTemplate("gtrace {{.Version}}\n")
	root.SetFlagErrorFunc(flagError)

	refuseUnknownShells(root)

	command, err := root.ExecuteC()
	if err == nil {
		return a.status
	}
	message := strings.ReplaceAll(err.Error(), "\n", "; ")
	if errors.As(err, new(usageError)) {
		a.Log.Error().Msgf("%s (see %s --help)", message, command.CommandPath())
		return 2
	}
	a.Log.Error().Msg(message)
	return max(a.status, 1)
}

func flagError(command *cobra.Command, err error) error {
	if before := command.Flags().Args(); !command.HasParent() && len(before) > 0 {
		if _, missing := exec.LookPath(before[0]); missing == nil {
			return usagef("%w; to start %s, put -- before it", err, before[0])
		}
	}
	return usageError{err}
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

// refuseUnknownShells makes an error of what cobra answers with help and success.
func refuseUnknownShells(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil && completion != root {
		completion.Args = cobra.ArbitraryArgs
		completion.RunE = func(*cobra.Command, []string) error { return usagef("name a shell: bash, zsh, fish or powershell") }
	}
}
