package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/gtrace/gtrace/export"
	"github.com/gtrace/gtrace/internal/console"
	"github.com/gtrace/gtrace/internal/input"
	"github.com/gtrace/gtrace/internal/output"
)

// pids is a flag that takes what pgrep, pidof and people print.
type pids []int

func (p *pids) Set(flag string) error {
	words := strings.FieldsFunc(flag, func(c rune) bool { return c == ',' || unicode.IsSpace(c) })
	if len(words) == 0 {
		return errors.New("no pid is given; if it comes from pgrep, that matched nothing")
	}
	for _, word := range words {
		pid, err := strconv.ParseInt(word, 10, 32)
		if err != nil || pid <= 0 {
			return fmt.Errorf(`%q is no pid: give numbers, as in -p "$(pgrep python)"`, word)
		}
		*p = append(*p, int(pid))
	}
	return nil
}

func (p *pids) String() string { return "" }
func (p *pids) Type() string   { return "PID[,PID...]" }

// addStray takes the pids that an unquoted $(pgrep python) leaves after the flag's own.
func (p *pids) addStray(command *cobra.Command, arguments []string) error {
	for _, argument := range arguments {
		if *p != nil && p.Set(argument) == nil {
			continue
		}
		if command.HasParent() {
			return usagef("unexpected argument %q: give a process as -p PID", argument)
		}
		if command.SuggestionsMinimumDistance = 2; len(command.SuggestionsFor(argument)) > 0 {
			return usagef("unknown command %q: did you mean %q?", argument, command.SuggestionsFor(argument)[0])
		}
		return usagef("unknown command %q: give a process as -p PID, or a command to start after --", argument)
	}
	return nil
}

type duration time.Duration

func (d *duration) Set(flag string) error {
	parsed, err := input.ParseDuration(flag)
	if err == nil && parsed == 0 {
		err = errors.New("the duration must be above 0; leave it out to trace until Ctrl-C")
	}
	*d = duration(parsed)
	return err
}

func (d *duration) String() string { return "" }
func (d *duration) Type() string   { return "DURATION" }

// size is a flag that takes bytes, with an optional K, M or G.
type size int

func (s *size) Set(flag string) error {
	const smallest, largest = 16 << 10, 2 << 30
	digits := strings.TrimRightFunc(flag, func(c rune) bool { return !unicode.IsDigit(c) })
	unit := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(flag[len(digits):])), "b"), "i")
	shift, known := map[string]int{"": 0, "k": 10, "m": 20, "g": 30}[unit]
	n, err := strconv.ParseInt(digits, 10, 33)
	if err != nil || !known || n<<shift < smallest || n<<shift > largest {
		return errors.New("write a size from 16K to 2G, such as 256M")
	}
	*s = size(n << shift)
	return nil
}

func (s *size) String() string { return "" }
func (s *size) Type() string   { return "SIZE" }

// overhead is a flag that takes a percentage, and holds it as a fraction. 0 stands for no limit.
type overhead float64

func (o *overhead) Set(flag string) error {
	if strings.EqualFold(flag, "none") {
		*o = 0
		return nil
	}
	percent, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(flag, "%")), 64)
	if err != nil || !(percent >= 0.01 && percent <= 100) {
		return errors.New("write a percentage from 0.01 to 100, such as 1%, or none for no limit")
	}
	*o = overhead(percent / 100)
	return nil
}

func (o *overhead) String() string { return "" }
func (o *overhead) Type() string   { return "PERCENT" }

// addOverheadFlag takes the flag's default from its present value.
func addOverheadFlag(command *cobra.Command, limit *overhead) {
	byDefault := "none"
	if *limit > 0 {
		byDefault = fmt.Sprintf("%g%%", float64(*limit)*100)
	}
	command.Flags().Var(limit, "max-overhead",
		"take the costliest probes out while they slow a process by more than this; collectives are kept (default "+byDefault+")")
	noCompletions(command, "max-overhead")
}

type stacks struct{ none bool }

func (s *stacks) Set(flag string) error {
	if s.none = strings.EqualFold(flag, "none"); !s.none && !strings.EqualFold(flag, "python") {
		return errors.New("write none or python")
	}
	return nil
}

func (s *stacks) String() string { return "" }
func (s *stacks) Type() string   { return "none|python" }

// folder is a flag that takes a folder which exists.
type folder string

func (f *folder) Set(flag string) error {
	if info, err := os.Stat(flag); err != nil || !info.IsDir() {
		return errors.New("it is no folder: name the one at which the host's /sys is mounted")
	}
	*f = folder(flag)
	return nil
}

func (f *folder) String() string { return "" }
func (f *folder) Type() string   { return "DIR" }

func (a *app) addSysfsFlag(command *cobra.Command) {
	command.Flags().Var(&a.sysfs, "sysfs", "where the host's /sys is mounted, as in a container (default /sys)")
}

func addOutputFlag(command *cobra.Command, flags *[]string, usage string) {
	command.Flags().StringArrayVarP(flags, "output", "o", nil, usage)
	command.Flags().Bool(channelsFlag, false, "give each of NCCL's channels a track in the Perfetto trace; needs the agent on NCCL 2.27 to 2.30, or another profiler plugin")
}

const channelsFlag = "channels"

// parseOutputs refuses outputs that would overwrite each other, an input, or the terminal.
func parseOutputs(command *cobra.Command, flags, inputs []string) ([]output.Spec, error) {
	channels, _ := command.Flags().GetBool(channelsFlag) // addOutputFlag has added it
	var specs []output.Spec
	for _, flag := range flags {
		spec, err := output.Parse(flag)
		if err != nil {
			return nil, usageError{err}
		}
		if spec.IsStdout() && spec.IsBinary() && console.IsTerminal(os.Stdout) {
			return nil, usagef("%s is binary and standard output is a terminal: redirect it, or name a file", spec.Format)
		}
		for _, other := range specs {
			if spec.Overwrites(other.Path) {
				return nil, usagef("two outputs go to %s: give each its own path", spec.Path)
			}
		}
		for _, path := range inputs {
			if spec.Overwrites(path) {
				return nil, usagef("%s is an input, and would be lost: choose another output", spec.Path)
			}
		}
		spec.Channels = channels && spec.Format == export.Perfetto
		specs = append(specs, spec)
	}
	if channels && !slices.ContainsFunc(specs, func(s output.Spec) bool { return s.Channels }) {
		return nil, usagef("--channels adds tracks to a Perfetto trace: ask for one, as in -o trace.pftrace; a capture always has the channels' times")
	}
	return specs, nil
}

func noCompletions(command *cobra.Command, flags ...string) {
	for _, flag := range flags {
		_ = command.RegisterFlagCompletionFunc(flag, cobra.NoFileCompletions) // fails only for an unknown flag
	}
}

// interval is a flag for the time between readings of counters.
type interval struct {
	time.Duration
	mayBeNone, none bool
}

func (i *interval) Set(flag string) (err error) {
	if i.none = i.mayBeNone && strings.EqualFold(flag, "none"); i.none {
		return nil
	}
	if i.Duration, err = input.ParseDuration(flag); err != nil || i.Duration < 10*time.Millisecond {
		return errors.New("write 10ms or more, such as 500ms or 2")
	}
	return nil
}

func (i *interval) String() string { return "" }
func (i *interval) Type() string   { return "DURATION" }

func (i *interval) orSecond() time.Duration { return cmp.Or(i.Duration, time.Second) }

func addCountersFlag(command *cobra.Command, counters *interval) {
	counters.mayBeNone = true
	command.Flags().Var(counters, "counters", "read the GPUs' own counters this often, or none (default 1s)")
	noCompletions(command, "counters")
}
