//go:build linux

package e2e

import (
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/internal/testbed"
)

func pluginJob(t *testing.T, options testbed.Options, stripped bool) *testbed.Job {
	t.Helper()
	testbed.RequireRoot(t)
	if stripped {
		nccl, err := testbed.InstallNCCL(testbed.DefaultNCCL)
		must(t, err)
		options.NCCL, err = nccl.Stripped()
		must(t, err)
	}
	options.Ranks = 2
	return testbed.Start(t, options)
}

// pluginTimers returns the GPU's times that the probes read at a plugin.
func pluginTimers(t *testing.T, capture string) (starts, stops []uint64) {
	const kernelChannel, kernelChannelStop = 1 << 6, 22
	for _, r := range recordsIn(t, capture, record.PluginStart) {
		if r.OrZero(record.PluginType) == kernelChannel {
			starts = append(starts, r.OrZero(record.PluginWord+1))
		}
	}
	for _, r := range recordsIn(t, capture, record.PluginState) {
		if r.OrZero(record.PluginStateValue) == kernelChannelStop {
			stops = append(stops, r.OrZero(record.PluginStateWord))
		}
	}
	return starts, stops
}

func TestProbesReadWhatAnotherPluginLogs(t *testing.T) {
	t.Parallel()
	for check, stripped := range map[string]bool{"whose kernel events are on": false, "which a stripped NCCL does not show": true} {
		t.Run(check, func(t *testing.T) {
			job := pluginJob(t, testbed.Options{Plugin: testbed.TimingPlugin}, stripped)
			wantPhrases(t, runWell(t, gtraceIn(t.TempDir(), "check", "-p", strconv.Itoa(job.PID))).stdout, testbed.OtherPlugin, check)
			tr := attach(t, job.PID)
			before := map[int]int{}
			for rank := range job.RankPIDs {
				reports, err := job.PluginReports(rank)
				must(t, err)
				before[rank] = len(reports)
			}
			must(t, job.Run())
			must(t, job.Quit())
			must(t, tr.Wait())

			var wantStarts, wantStops []uint64
			for rank := range job.RankPIDs {
				reports, err := job.PluginReports(rank)
				must(t, err)
				for _, report := range reports[before[rank]:] {
					wantStarts, wantStops = append(wantStarts, report.TimerStart), append(wantStops, report.TimerStop)
				}
			}
			starts, stops := pluginTimers(t, tr.path(captureFile))
			if len(wantStarts) == 0 || !sameInAnyOrder(starts, wantStarts) || !sameInAnyOrder(stops, wantStops) {
				t.Errorf("starts %v and stops %v, want %v and %v", starts, stops, wantStarts, wantStops)
			}
			if notes := notesNamed(tr.events(), "plugin_without_times"); len(notes) > 0 {
				t.Errorf("remarks: %q", remarksIn(notes))
			}
		})
	}
}

func sameInAnyOrder(a, b []uint64) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

func TestPluginWithoutKernelEventsGetsANote(t *testing.T) {
	t.Parallel()
	for name, stripped := range map[string]bool{"and no probes": false, "after a trial on a stripped NCCL": true} {
		t.Run(name, func(t *testing.T) {
			job := pluginJob(t, testbed.Options{Plugin: testbed.UntimedPlugin}, stripped)
			tr := attach(t, job.PID)
			must(t, job.Run())
			notes := notesNamed(tr.stop(), "plugin_without_times")
			if len(notes) == 0 {
				t.Fatal("no note")
			}
			wantPhrases(t, notes[0].Message+" "+notes[0].Cure, testbed.OtherPlugin, "kernel events are off", "--inject")
			if probed := len(recordsIn(t, tr.path(captureFile), record.PluginStart)) > 0; probed != stripped {
				t.Errorf("probed: %v", probed)
			}
		})
	}
}

func TestPluginThatLoadsDuringTheTraceIsProbed(t *testing.T) {
	t.Parallel()
	// The driver is there from the start, or there would be nothing to attach to.
	simulator, err := testbed.Simulator()
	must(t, err)
	job := pluginJob(t, testbed.Options{
		Plugin: testbed.TimingPlugin, LoadAfterGate: true, Steps: testbed.UntilStopped,
		Env: []string{"LD_PRELOAD=" + filepath.Join(simulator, "libcuda.so.1")},
	}, false)
	tr := attach(t, job.PID)
	must(t, job.Go())
	pollUntil(t, "the plugin's times are read", func() bool {
		_, stops := pluginTimers(t, tr.path(captureFile))
		return len(stops) > 0
	})
	if notes := notesNamed(tr.stop(), "plugin_without_times"); len(notes) > 0 {
		t.Errorf("remarks: %q", remarksIn(notes))
	}
}
