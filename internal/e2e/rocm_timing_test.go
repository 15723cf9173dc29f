//go:build linux

package e2e

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

const (
	deviceDurationSlack = int64(time.Microsecond)
	// deviceStartSlack allows for the time that it takes to read the emulated GPU's clock.
	deviceStartSlack = int64(2 * time.Millisecond)
)

// checkSpan holds an event's span to what its timing promises.
func checkSpan(m *mismatches, what fmt.Stringer, e event, truth rocm.Span) {
	m.t.Helper()
	if e.Start == nil || e.Duration == nil {
		m.add("%s has no span", what)
		return
	}
	start := *e.Start - truth.Start.Unix()
	longer := *e.Duration - int64(truth.Duration())
	end := start + longer
	switch {
	case e.Timing == "device" && e.Error == nil && max(longer, -longer) <= deviceDurationSlack && max(start, -start) <= deviceStartSlack:
	case e.Timing == "observed" && e.Error != nil && max(start, -start, end, -end) <= *e.Error+clockSlack:
	case e.Timing == "bound" && e.Error == nil && start <= clockSlack && end >= -clockSlack:
	default:
		m.add("%s took %d ns: its %s span starts %d ns and ends %d ns after the true one, with error_ns %q",
			what, truth.Duration(), e.Timing, start, end, fieldText(e.Error))
	}
}

// checkPacketSpans relies on the job waiting for all its kernels.
func checkPacketSpans(t *testing.T, pairs []ranPacket) {
	t.Helper()
	m := &mismatches{t: t}
	for _, r := range pairs {
		if r.event.Timing == "device" && !r.packet.Stamped {
			m.add("%s has a device span, and the GPU wrote no times", r)
		}
		if r.event.Timing != "" || r.packet.Type == rocm.Kernel {
			checkSpan(m, r, r.event, r.packet.Span)
		}
	}
}

// wantDeviceTimes requires a device span of each kernel for which the GPU wrote times.
func wantDeviceTimes(t *testing.T, pairs []ranPacket) {
	t.Helper()
	checkPacketSpans(t, pairs)
	m := &mismatches{t: t}
	stamped := thoseThat(pairs, func(r ranPacket) bool { return r.packet.Type == rocm.Kernel && r.packet.Stamped })
	for _, r := range stamped {
		m.expect(r, "timing", r.event.Timing, "device")
	}
	if len(stamped) == 0 {
		t.Error("the GPU wrote no kernel's times")
	}
}

func TestForcedProfilingGivesDeviceTimesOnEveryROCm(t *testing.T) {
	rocm.Each(t, func(t *testing.T, version rocm.ROCm) {
		for name, s := range map[string]rocmSetup{
			"training":         {},
			"without /dev/kfd": {withoutKFD: true},
			"unkind hardware":  {job: rocm.Options{ReadIndexAtStart: true}, machine: rocm.MachineOptions{FaultVMReads: true}},
			// HIP uses each signal many times over.
			"threads": {job: rocm.Options{Workload: rocm.Threads, Launches: 300, KernelTime: 20 * time.Microsecond}},
			"graphs":  {job: rocm.Options{Workload: rocm.Graphs, KernelTime: 100 * time.Microsecond}},
		} {
			t.Run(name, func(t *testing.T) {
				s.job.ROCm, s.job.ForceProfiling = version, true
				r := s.trace(t)
				wantDeviceTimes(t, r.packets(t))
				if summary := r.trace.Stdout(); strings.Contains(summary, "FORCE_QUEUE_PROFILING") {
					t.Errorf("the summary asks for what the job has:\n%s", summary)
				}
			})
		}
	})
}

func TestAKernelWithASignalOfItsOwnGetsDeviceTimes(t *testing.T) {
	wantDeviceTimes(t, traceROCm(t, rocm.Options{Workload: rocm.Packets}).packets(t))
}

func TestEstimatedSpansKeepToTheirErrorWhateverTheHardware(t *testing.T) {
	faulting := rocm.MachineOptions{FaultVMReads: true}
	for name, s := range map[string]rocmSetup{
		"read index at the start":          {job: rocm.Options{ReadIndexAtStart: true}},
		"process_vm_readv fails":           {machine: faulting},
		"batches, read index at the start": {job: rocm.Options{Workload: rocm.Packets, ReadIndexAtStart: true}, machine: faulting},
		"batches, without /dev/kfd":        {job: rocm.Options{Workload: rocm.Packets}, withoutKFD: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := s.trace(t)
			checkPacketSpans(t, r.packets(t))
			if len(r.events.of("kernel").where(func(e event) bool { return e.Timing == "observed" })) == 0 {
				t.Error("no kernel was observed")
			}
		})
	}
}

func TestCheckAndSummaryNameTheVariableThatGivesDeviceTimesOnEveryROCm(t *testing.T) {
	rocm.Each(t, func(t *testing.T, version rocm.ROCm) {
		testbed.RequireRoot(t)
		cure := "GPU_FORCE_QUEUE_PROFILING=1"
		if !version.AtLeast(6, 0) {
			cure = "HIP_FORCE_QUEUE_PROFILING=1"
		}
		r := traceROCm(t, rocm.Options{ROCm: version, Steps: 1})
		wantPhrases(t, r.trace.Stdout(), cure)
		wantPhrases(t, outputOf(t, exec.Command(gtrace, "report", r.trace.path(captureFile))), cure)
		wantPhrases(t, outputOf(t, exec.Command(gtrace, "check", "-p", strconv.Itoa(r.PID))), "ROCr", "HIP", cure)
	})
}
