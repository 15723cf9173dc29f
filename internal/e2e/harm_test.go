//go:build linux

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/gtrace/gtrace/internal/testbed"
)

// driverIsPristine reports whether the tiny driver's code in the job's memory equals its file.
func (p *puppet) driverIsPristine() bool {
	p.t.Helper()
	process, err := procfs.NewProc(p.pid)
	must(p.t, err)
	mappings, err := process.ProcMaps()
	must(p.t, err)
	library := caseFile(p.t, "libcuda.so.1")
	m := mappings[slices.IndexFunc(mappings, func(m *procfs.ProcMap) bool { return m.Pathname == library && m.Perms.Execute })]
	memory, err := os.Open("/proc/" + p.pidText() + "/mem")
	must(p.t, err)
	defer memory.Close()
	code := make([]byte, m.EndAddr-m.StartAddr)
	_, err = memory.ReadAt(code, int64(m.StartAddr))
	must(p.t, err)
	return bytes.HasPrefix(contentOf(p.t, library)[m.Offset:], code)
}

func TestNoBreakpointOutlivesATrace(t *testing.T) {
	for name, orders := range map[string][]string{"in the job": nil, "in a forked child": {"fork"}} {
		t.Run(name, func(t *testing.T) {
			p := startPuppet(t)
			tr := attach(t, p.pid)
			if p.driverIsPristine() {
				t.Fatal("the test cannot see breakpoints")
			}
			p.do(orders...)
			tr.stop()
			if !p.driverIsPristine() {
				t.Error("a breakpoint is left")
			}
			p.finish()
		})
	}
}

func TestKilledGtraceLeavesACaptureAndAnUnharmedJob(t *testing.T) {
	p := startPuppet(t)
	tr := attach(t, p.pid)
	made := p.do("launch 5", "old-thread 5")
	p.awaitOnDisk(tr.path(captureFile))
	p.do("hang")
	tr.Kill()
	pollUntil(t, "the kernel has taken the breakpoints out", p.driverIsPristine)
	p.do("old-thread 5")
	p.finish()

	r := runWell(t, gtraceIn(tr.dir, "export", captureFile, "-o", "jsonl=-"))
	wantPhrases(t, r.stderr, "cut short")
	wantLaunches(t, parseEvents(t, []byte(r.stdout)), made)
	if names := namesIn(t, tr.dir); !slices.Equal(names, []string{captureFile}) {
		t.Errorf("want only the capture, got %q", names)
	}
}

func TestBusyJobOutlivesTracersThatComeAndAreKilled(t *testing.T) {
	testbed.RequireRoot(t)
	job := testbed.Start(t, testbed.Options{Steps: testbed.UntilStopped})
	must(t, job.Go())
	for range 3 {
		tr := attach(t, job.PID)
		pollUntil(t, "a collective is traced", func() bool {
			return len(eventsSoFar(t, tr.path(captureFile)).of("collective")) > 0
		})
		tr.Kill()
	}
	must(t, job.Stop())
	must(t, job.Done())
	must(t, job.Quit())
}

func TestCommandOutlivesAKilledGtrace(t *testing.T) {
	p, tr := startPuppetUnderGtrace(t, []string{caseFile(t, "job"), loadTinyDriver(t)})
	p.launchUntilTraced(tr.path(captureFile))
	must(t, tr.Process.Kill())
	pollUntil(t, "the kernel has taken the breakpoints out", p.driverIsPristine)
	p.do("launch 3")
}

func TestStoppedGtraceDoesNotHoldUpTheJob(t *testing.T) {
	p := startPuppet(t)
	tr := attach(t, p.pid, "--buffer", "16K")
	must(t, tr.Process.Signal(syscall.SIGSTOP))
	p.do("launch 5000", "fork", "launch 5")
	p.finish()
}

func TestAnotherJobOnTheSameLibraryIsLeftAlone(t *testing.T) {
	p, earlier := startPuppet(t), startPuppet(t)
	tr := attach(t, p.pid)
	for _, stranger := range []*puppet{earlier, startPuppet(t)} {
		if !stranger.driverIsPristine() {
			t.Errorf("pid %d has a breakpoint", stranger.pid)
		}
		stranger.do("launch 3")
	}
	p.do("launch 3")
	wantLaunches(t, tr.stop(), p.made)
}

func TestTwoTracesOfOneJobEachSeeEveryCall(t *testing.T) {
	p := startPuppet(t)
	first, second := attach(t, p.pid), attach(t, p.pid)
	p.do("launch 3")
	wantLaunches(t, first.stop(), p.made)
	p.do("launch 3")
	wantLaunches(t, second.stop(), p.made)
	p.finish()
}

func TestPatchedFunctionIsLeftAloneWithANote(t *testing.T) {
	p := startPuppet(t, "patch")
	wantPhrases(t, runWell(t, exec.Command(gtrace, "check", "-p", p.pidText())).stdout, "rewritten the code of cuLaunchKernel")
	tr := attach(t, p.pid)
	p.do("launch 3")
	all := tr.stop()
	p.finish()
	wantLaunches(t, all, nil)
	if len(notesNamed(all, "patched_code")) != 1 || len(all.of("wait")) != 1 {
		t.Errorf("want one note and the wait, got %+v", all)
	}
	wantPhrases(t, tr.Stdout(), "rewritten the code of cuLaunchKernel")
}

func TestJobThatPatchesAProbedFunctionOutlivesTheTrace(t *testing.T) {
	p := startPuppet(t)
	tr := attach(t, p.pid)
	p.do("launch 3", "patch", "launch 3")
	tr.stop()
	p.finish()
}

func TestJobWithASeccompFilterLives(t *testing.T) {
	job, _, all := traceSteps(t, testbed.Options{Seccomp: true, Steps: 2})
	wantCollectiveCounts(t, job, all)
	must(t, job.Quit())
}
