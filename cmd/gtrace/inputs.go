package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gtrace/gtrace/internal/clocks"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/input"
)

// inputs are the captures, logs or recordings that an offline command reads.
type inputs struct {
	paths                []string
	skipDamage, wallTime bool
	// aligned is told how the hosts' clocks were aligned.
	aligned func(clocks.Alignment)
	// beforeCut, if set, is shown every event, within the cut or not.
	beforeCut func(*event.Event)
	vgpu      vgpuCut
}

func (in *inputs) addTo(command *cobra.Command) {
	command.Flags().BoolVar(&in.skipDamage, "skip-damage", false, "use the rest of a capture that is damaged in the middle")
	command.Flags().BoolVar(&in.wallTime, "wall-time", false, "merge machines by their wall clocks as they stand, and do not align them")
	command.Flags().Var(&in.vgpu.choice, "vgpu", "of the counters, keep only those of this virtual GPU, or of whole GPUs")
	command.Flags().Var(&in.vgpu.sysfs, "sysfs", "name the contexts of an i915-perf recording by the GVT-g vGPUs in this /sys")
	noCompletions(command, "vgpu")
	command.Args = func(_ *cobra.Command, arguments []string) error {
		if len(arguments) == 0 {
			return usagef("name a capture, or a folder of them")
		}
		return nil
	}
}

const timeHelp = "A TIME is counted from the start of the trace (1.5s), or is a date (2026-01-31T12:00:00Z) or a ts_ns."

func addCutFlags(command *cobra.Command, cut *input.Cut) {
	flags := command.Flags()
	flags.Var(&cut.Ranks, "ranks", "keep only these world ranks, as in 0,2,8-15")
	flags.Var(&cut.From, "from", "keep only what ends after this")
	flags.Var(&cut.To, "to", "keep only what starts before this")
	noCompletions(command, "ranks", "from", "to")
}

func (in *inputs) find(arguments []string) (err error) {
	in.paths, err = input.Find(arguments)
	return err
}

// readCut is read, but fails if the cut keeps nothing.
func (a *app) readCut(ctx context.Context, in inputs, cut input.Cut, visit func(*event.Event) bool) error {
	var ranks input.RanksSeen
	also := in.beforeCut
	in.beforeCut = func(e *event.Event) {
		if ranks.Add(e); also != nil {
			also(e)
		}
	}
	anyCall := false
	err := a.read(ctx, in, cut, func(e *event.Event) bool {
		anyCall = anyCall || e.Kind != event.KindNote && e.Kind != event.KindProcess && (e.VGPU == "" || cut.Ranks == nil)
		return visit(e)
	})
	if err == nil && !anyCall && !cut.IsWhole() {
		return cut.WhyEmpty(ranks)
	}
	return err
}

// read shows the events within a cut to visit, until it returns false.
func (a *app) read(ctx context.Context, in inputs, cut input.Cut, visit func(*event.Event) bool) error {
	events, err := input.Open(in.paths)
	if err != nil {
		return err
	}
	defer events.Close()
	events.CutShort = func(path, unit string) {
		a.Log.Warn().Msgf("%s was cut short, and is read up to its last whole %s", path, unit)
	}
	events.Damaged = func(err error) error {
		if !in.skipDamage {
			return fmt.Errorf("%w: copy it again, or add --skip-damage to use the rest", err)
		}
		a.Log.Warn().Msgf("%v: skipped", err)
		return nil
	}
	defer a.ShowProgress("Reading", events.Progress)()
	if !in.wallTime {
		alignment, err := events.Align(ctx)
		if err != nil {
			return err
		}
		in.aligned(alignment)
	}
	keep, err := cut.Filter(events.Start())
	if err != nil {
		return usageError{err}
	}
	vgpu := &in.vgpu
	vgpu.resolve()
	wanted := true
	err = events.Each(ctx, func(e *event.Event) bool {
		if vgpu.rename(e); in.beforeCut != nil {
			in.beforeCut(e)
		}
		wanted = !keep(e) || !vgpu.choice.Keeps(e) || visit(e)
		return wanted
	})
	if err != nil || !wanted {
		return err
	}
	if err := vgpu.check(); err != nil {
		return err
	}
	if why := vgpu.whyUnmapped(); vgpu.sysfs != "" && why != "" {
		a.Log.Warn().Msg(why)
	}
	return nil
}
