//go:build linux

package e2e

import (
	"bufio"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

// buildWaitingJob links a driver that is stripped and has frame pointers, as NVIDIA's is.
func buildWaitingJob(t *testing.T) string {
	t.Helper()
	testbed.RequireRoot(t)
	dir := t.TempDir()
	driver, program := filepath.Join(dir, "libcuda.so.1"), filepath.Join(dir, "job")
	must(t, testbed.Run(exec.Command("gcc", "-O1", "-fno-omit-frame-pointer", "-s", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1",
		"-o", driver, testbed.Testdata("hang", "driver.c"))))
	must(t, testbed.Run(exec.Command("gcc", "-O1", "-o", program, testbed.Testdata("hang", "job.c"), driver, "-Wl,-z,now,-rpath,"+dir)))
	return program
}

func startWaitingJob(t *testing.T, command *exec.Cmd) int {
	t.Helper()
	out, err := command.StdoutPipe()
	must(t, err)
	must(t, command.Start())
	t.Cleanup(func() { _, _ = command.Process.Kill(), command.Wait() })
	_, err = bufio.NewReader(out).ReadString('\n')
	must(t, err)
	return command.Process.Pid
}

func TestHangSeesAWaitHoweverTheDriverWaits(t *testing.T) {
	program := buildWaitingJob(t)
	// Even the sleeping driver wakes to poll, so none of these waits can be told from a loop of short ones.
	const waiting = "waiting for the GPU in cuStreamSynchronize"
	for name, test := range map[string]struct{ argument, doing, verdict string }{
		"spinning": {"1", waiting, "unclear"}, "yielding": {"2", waiting, "unclear"}, "sleeping": {"3", waiting, "unclear"},
		"stale frames": {"read", "in read", "idle"}, "computing": {"compute", "running", "idle"},
	} {
		t.Run(name, func(t *testing.T) {
			pid := startWaitingJob(t, exec.Command(program, test.argument))
			r := hangOf(t, pid)
			// A thread is sampled by its own CPU time, of which one that yields gets little on a busy machine.
			if len(r.Stacks) != 1 || r.Stacks[0].Doing != test.doing || r.Verdict != test.verdict {
				r = hangOf(t, pid, "-d", "10")
			}
			if len(r.Stacks) != 1 || r.Stacks[0].Doing != test.doing || r.Verdict != test.verdict {
				t.Errorf("want %q and %s:\n%s", test.doing, test.verdict, r.printed)
			}
		})
	}
}

func TestHangAllReadsTheJobsOfItsNamespace(t *testing.T) {
	program, box := buildWaitingJob(t), newSandbox(t)
	if r := run(t, box.command(gtrace, "hang", "--all")); r.status != 1 || !strings.Contains(r.stderr, "no process on this machine uses a GPU") {
		t.Error(r)
	}
	startWaitingJob(t, box.command(program, "3"))
	if r := hangReportOf(t, box.command(gtrace, "hang", "--all", "--json", "-d", shortWatch)); r.Processes != 1 || len(r.Stacks) != 1 || !r.Stacks[0].Waiting {
		t.Error(r.printed)
	}
}

func TestHangRefusesWhatCannotBeRight(t *testing.T) {
	for _, arguments := range [][]string{{}, {"-p", "x"}, {"-p", "2147483647", "-d", "0"}} {
		if r := run(t, exec.Command(gtrace, append([]string{"hang"}, arguments...)...)); r.status != 2 {
			t.Errorf("%q: %v", arguments, r)
		}
	}
}

func TestHangNamesThePendingPacketsOfEveryROCm(t *testing.T) {
	testbed.RequireRoot(t)
	rocm.Each(t, func(t *testing.T, version rocm.ROCm) {
		const launches = 20
		job := rocm.Start(t, rocm.Options{ROCm: version, Workload: rocm.Burst, Launches: launches, KernelTime: time.Hour, Warmup: -1})
		if r := hangOf(t, job.PID); r.Verdict != "idle" || len(r.Queues) > 0 {
			t.Errorf("at the gate:\n%s", r.printed)
		}
		must(t, job.Go())
		var r hangReport
		for deadline := time.Now().Add(time.Minute); r.Verdict != "stuck" && time.Now().Before(deadline); {
			r = hangOf(t, job.PID)
		}
		before := memoryOf(t, job.PID)
		r = hangOf(t, job.PID)
		if after := memoryOf(t, job.PID); !slices.Equal(before, after) {
			t.Errorf("memory was %q, and is %q", before, after)
		}
		truth, err := job.TruthAfterGate()
		must(t, err)
		calls := truth.Of(testbed.KindKernel)
		if len(calls) != launches || len(r.Queues) != 1 || r.Queues[0].Pending < launches || len(r.Queues[0].Packets) != 16 {
			t.Fatalf("the job launched %d kernels:\n%s", len(calls), r.printed)
		}
		for i, name := range r.Queues[0].Packets {
			if name != calls[i].Name {
				t.Errorf("packet %d is %q, and the job launched %q", i, name, calls[i].Name)
			}
		}
		if r.Queues[0].GPU != rocm.GPUs[0].PCI() {
			t.Error(r.printed)
		}
		wantPhrases(t, r.Findings[0].Message, "waiting for the GPU", "has not got past model::embedding")
	})
}
