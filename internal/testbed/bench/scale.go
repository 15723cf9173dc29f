//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
)

func (s suite) flood() {
	bench := must(testbed.StartLaunchBench(must(testbed.RealDriver())))
	defer bench.Close()

	tracer := s.trace(bench.PID)
	defer tracer.remove()
	sent := uint64(must(bench.RunFor(testbed.LaunchLoop, 10*time.Second)).Calls)
	check(tracer.Stop())
	got := s.tally(tracer.capture())
	s.target("one thread at full speed for 10 s", fmt.Sprintf("%d sent, %d kept, %d lost", sent, got.kernels, got.lost),
		"none lost", got.kernels == sent && got.lost == 0)
	tracer.remove()

	small, large := s.traceEvents(bench, 1e6), s.traceEvents(bench, 10e6)
	s.target("peak memory of a trace at 1 and 10 million events", fmt.Sprintf("%.0f and %.0f MB", small.tracePeak, large.tracePeak),
		"under 200 MB, and flat", large.tracePeak < 200 && flat(small.tracePeak, large.tracePeak))
	s.target("peak memory of an export", fmt.Sprintf("%.0f and %.0f MB", small.exportPeak, large.exportPeak),
		"under 200 MB, and flat", large.exportPeak < 200 && flat(small.exportPeak, large.exportPeak))
	s.target("export to Perfetto", fmt.Sprintf("%.2f million events/s", large.exportRate/1e6), "at least 1 million", large.exportRate >= 1e6)
	s.figure("size of an event", "%.1f bytes in a capture, %.0f in a Perfetto trace", large.captureBytes, large.perfettoBytes)
}

// flat allows for where the garbage collector happens to stand.
func flat(small, large float64) bool { return large <= 1.05*small }

type footprint struct{ tracePeak, exportPeak, exportRate, captureBytes, perfettoBytes float64 }

func (s suite) traceEvents(bench *testbed.Bench, events float64) footprint {
	tracer := s.trace(bench.PID)
	defer tracer.remove()
	must(bench.Run(testbed.LaunchLoop, int64(events)))
	check(tracer.Stop())

	trace := filepath.Join(tracer.Dir, "again.pftrace")
	export := exec.Command(s.gtrace, "export", tracer.capture(), "-o", trace)
	began := time.Now()
	check(export.Run())
	return footprint{
		tracePeak: peakMegabytes(tracer.ProcessState), exportPeak: peakMegabytes(export.ProcessState),
		exportRate:    events / time.Since(began).Seconds(),
		captureBytes:  float64(must(os.Stat(tracer.capture())).Size()) / events,
		perfettoBytes: float64(must(os.Stat(trace)).Size()) / events,
	}
}

// attach times the whole command: from its start to "Tracing", and from Ctrl-C to its exit.
func (s suite) attach() {
	const ranks, tries = 8, 5
	job := must(testbed.Launch(testbed.Options{Ranks: ranks, NCCL: must(testbed.InstallNCCL("2.32.3"))}))
	defer job.Close()
	check(job.Ready())
	var attach, detach time.Duration
	var peak float64
	for range tries {
		began := time.Now()
		tracer := s.trace(job.PID)
		attached := time.Now()
		check(tracer.Stop())
		attach, detach = max(attach, attached.Sub(began)), max(detach, time.Since(attached))
		peak = max(peak, peakMegabytes(tracer.ProcessState))
		tracer.remove()
	}
	name := fmt.Sprintf("%d ranks of NCCL 2.32.3, worst of %d", ranks, tries)
	s.target("attach to "+name, fmt.Sprintf("%.2f s", attach.Seconds()), "under 1 s", attach < time.Second)
	s.target("  detach", fmt.Sprintf("%.2f s", detach.Seconds()), "under 1 s", detach < time.Second)
	s.target("  peak memory", fmt.Sprintf("%.0f MB", peak), "under 200 MB", peak < 200)
}
