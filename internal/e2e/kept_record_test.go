//go:build linux

package e2e

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/blas"
	"github.com/gtrace/gtrace/internal/testbed/parallel"
	"github.com/gtrace/gtrace/internal/testbed/python"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

// Each of these makes one of keptCaptures, on a simulated GPU, and returns it only if it agrees with its job.
// A capture holds the host's name and the job's paths, so record under a plain name and from a plain folder.

func agreed(t *testing.T, path string) string {
	if t.Failed() {
		t.FailNow()
	}
	return path
}

func recordAgent(t *testing.T) string {
	j := installed(t, testbed.Options{Workload: testbed.Coverage, Warmup: 1, Steps: 1, NoSelfSends: true})
	checkAllWork(t, j)
	checkChannels(t, j)
	return agreed(t, j.trace.path(captureFile))
}

func recordCUDA(t *testing.T) string {
	j := traceWithTruth(t, testbed.Options{Workload: testbed.CUDA, Ranks: 1, Steps: 1})
	j.seen(t, "kernel", testbed.KindKernel)
	j.seen(t, "copy", testbed.KindCopy)
	return agreed(t, j.trace.path(captureFile))
}

func recordAMD(t *testing.T) string {
	job := rocm.Start(t, rocm.Options{Steps: 1, ForceProfiling: true})
	tr := kfdAttach(t, rocm.StartMachine(t, rocm.MachineOptions{}), job.PID)
	must(t, job.Run())
	withROCmTruth(t, job, tr, tr.stop()).packets(t)
	return agreed(t, tr.path(captureFile))
}

// The GPU's files in /sys are made up.
func recordCounters(t *testing.T) string {
	tree, job := amdTree(t), startPuppet(t)
	tree.putKFDProcess(job.pid, "40", "1000")
	tr := attach(t, job.pid, "--sysfs", tree.root, "--counters", "200ms")
	job.do("launch 3")
	pollUntil(t, "an interval has passed", func() bool {
		return len(eventsSoFar(t, tr.path(captureFile)).where(func(e event) bool { return e.Name == "page_faults" })) > 0
	})
	must(t, tr.Stop())
	wantValues(t, parseReadings(t, contentOf(t, tr.path(eventsFile))).latest(amdGPU, "global", 0), amdGlobal)
	return agreed(t, tr.path(captureFile))
}

func recordHang(t *testing.T) string {
	job := stuckJob(t, parallel.Options{RAS: true, Sync: parallel.Ahead, Fault: rank2(parallel.NeverArrives)})
	path := filepath.Join(t.TempDir(), captureFile)
	hangOf(t, job.PID, "-o", path).wantCountsOfTheLog(t, job, true)
	return agreed(t, path)
}

func recordProducts(t *testing.T) string {
	version, err := rocm.Install(rocm.DefaultVersion)
	must(t, err)
	options, err := blas.OnROCm(version, "0")
	must(t, err)
	job := rocm.Start(t, options)
	tr := attach(t, job.PID)
	must(t, job.Run())
	must(t, tr.Stop())
	wantLoggedProducts(t, job, tr)
	return agreed(t, tr.path(captureFile))
}

func recordPython(t *testing.T) string {
	job, tr := traceCommands(t, python.Get(t, python.Default), "step", "generators", "through_c", "collections")
	compareStacks(t, job.Calls(), tr.stackedCalls())
	return agreed(t, tr.path(captureFile))
}

func recordShed(t *testing.T) string {
	job, err := testbed.StartAllReduceBench(installedNCCL(t, testbed.DefaultNCCL))
	must(t, err)
	defer job.Close()
	tr := attach(t, job.PID, leastOverhead)
	var collectives int64
	step := func() {
		_, err := job.Run(testbed.KernelLoop, 50)
		must(t, err)
		timing, err := job.Run(testbed.AllReduceLoop, 1)
		must(t, err)
		collectives += timing.Calls
		aMoment()
	}
	tr.awaitShedding(true, step)
	step()
	all := tr.stop().from(job.PID)
	if wantOnlyShedding(t, all); int64(len(all.of("collective"))) != collectives {
		t.Errorf("the job made %d collectives, and the trace has %d", collectives, len(all.of("collective")))
	}
	return agreed(t, tr.path(captureFile))
}

func recordDriver(t *testing.T) string {
	machine := rocm.StartMachine(t, rocm.MachineOptions{SMIReadSize: 8})
	job := rocm.Start(t, rocm.Options{Workload: rocm.Storm, Steps: 3, Machine: machine})
	tr := kfdAttach(t, machine, job.PID)
	must(t, job.Run())
	truth, err := job.TruthAfterGate()
	must(t, err)
	must(t, job.Quit())
	must(t, tr.Wait())
	if got := tr.events().of("kfd"); len(got) == 0 || len(got) != len(truth.Stalls) {
		t.Errorf("the job had %d stalls, and the trace has %d", len(truth.Stalls), len(got))
	}
	return agreed(t, tr.path(captureFile))
}

func recordProfiler(t *testing.T) string {
	job := startProfilerJob(t, "pool", 603)
	tr := attach(t, job.PID)
	must(t, job.Run())
	must(t, tr.Stop())
	var kernels []profilerEvent
	for line := range bytes.Lines(contentOf(t, tr.path(eventsFile))) {
		var e profilerEvent
		if must(t, json.Unmarshal(line, &e)); e.Kind == "activity" && e.Work == "kernel" {
			kernels = append(kernels, e)
		}
	}
	truth, err := job.TruthAfterGate()
	must(t, err)
	checkProfiledKernels(t, kernels, truth, true)
	return agreed(t, tr.path(captureFile))
}
