//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

const pollerThread = "gtrace-poller"

func (s suite) poller() {
	s.pollBusyQueues("kernels of 1 ms", rocm.Options{KernelTime: time.Millisecond}, rocm.MachineOptions{})
	s.pollBusyQueues("kernels of 10 ms", rocm.Options{KernelTime: 10 * time.Millisecond}, rocm.MachineOptions{})
	s.pollBusyQueues("1 ms, without process_vm_readv", rocm.Options{KernelTime: time.Millisecond}, rocm.MachineOptions{FaultVMReads: true})
	s.pollBusyQueues("1 ms, consumed at their start", rocm.Options{KernelTime: time.Millisecond, ReadIndexAtStart: true}, rocm.MachineOptions{})
}

func (s suite) pollBusyQueues(name string, options rocm.Options, machineOptions rocm.MachineOptions) {
	options.Workload, options.Launches = rocm.BusyQueues, int(4*time.Second/options.KernelTime)
	machine := must(rocm.NewMachine(machineOptions))
	defer machine.Close()
	job := must(rocm.Launch(options))
	defer job.Close()
	check(job.Ready())
	tracer := s.traceOn(machine, job.PID)
	defer tracer.remove()

	before, began := cpuTimes(tracer.Process.Pid), time.Now()
	check(job.Run())
	after, elapsed := cpuTimes(tracer.Process.Pid), time.Since(began)
	check(tracer.Stop())
	if after.poller == 0 {
		panic("gtrace has no thread named " + pollerThread)
	}
	percent := func(used time.Duration) float64 { return 100 * used.Seconds() / elapsed.Seconds() }
	share := percent(after.poller - before.poller)
	s.target("the poller on 32 busy queues, "+name, fmt.Sprintf("%.1f%% of a core; all of gtrace, %.0f%%", share, percent(after.all-before.all)),
		"under 5%", share < 5)
	s.observedErrors(tracer.capture(), must(job.TruthAfterGate()).Kernels())
}

type cpuTime struct{ poller, all time.Duration }

func cpuTimes(pid int) (used cpuTime) {
	for _, thread := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid))) {
		var running time.Duration
		must(fmt.Sscan(string(must(os.ReadFile(thread+"/schedstat"))), &running))
		used.all += running
		if strings.TrimSpace(string(must(os.ReadFile(thread+"/comm")))) == pollerThread {
			used.poller += running
		}
	}
	return used
}

type packetKey struct{ Queue, Packet uint64 }

type observedSpan struct {
	packetKey
	Kind, Timing string
	Start        int64         `json:"start_ns"`
	Duration     time.Duration `json:"duration_ns"`
	Error        time.Duration `json:"error_ns"`
}

func (s suite) observedSpans(capture string) map[packetKey]observedSpan {
	spans := map[packetKey]observedSpan{}
	for line := range bytes.Lines(must(exec.Command(s.gtrace, "export", capture, "-o", "jsonl=-").Output())) {
		var span observedSpan
		check(json.Unmarshal(line, &span))
		if span.Kind == "kernel" && span.Timing == "observed" {
			spans[span.packetKey] = span
		}
	}
	return spans
}

// observedErrors compares the ends of kernels, as the poller saw them, with the emulator's log.
func (s suite) observedErrors(capture string, kernels []rocm.Packet) {
	spans := s.observedSpans(capture)
	var actual, stated []time.Duration
	var covered float64
	for _, kernel := range kernels {
		span, observed := spans[packetKey{kernel.Queue, kernel.Index}]
		if !observed {
			continue
		}
		off := (time.Duration(span.Start-kernel.End.Unix()) + span.Duration).Abs()
		actual, stated = append(actual, off), append(stated, span.Error)
		if off <= span.Error {
			covered++
		}
	}
	s.figure("  kernels with an observed time", "%d of %d", len(actual), len(kernels))
	if len(actual) > 0 {
		s.figure("  error of their ends", "%s", percentiles(actual))
		s.figure("  their error_ns", "%s; it covers %.2f%%", percentiles(stated), 100*covered/float64(len(actual)))
	}
}

func percentiles(all []time.Duration) string {
	slices.Sort(all)
	at := func(percent int) int64 { return all[(len(all)-1)*percent/100].Microseconds() }
	return fmt.Sprintf("median %d µs, 99th %d, worst %d", at(50), at(99), at(100))
}
