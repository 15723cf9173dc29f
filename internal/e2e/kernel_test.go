//go:build linux

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/vm"
)

func TestAttachOnDebiansKernels(t *testing.T) {
	t.Parallel()
	for series, probes := range map[vm.Series]string{vm.Linux61: "one perf event each", vm.Linux612: "with uprobe_multi"} {
		t.Run(string(series), func(t *testing.T) {
			t.Parallel()
			out := runKernelGuest(t, series)
			t.Run("check says how probes are attached", func(t *testing.T) {
				wantPhrases(t, string(contentOf(t, out, "check.txt")), "Linux "+string(series)+".", probes, "return probes safe", "libcuda.so.1")
			})
			checkKernelGuest(t, out, series == vm.Linux612)
		})
	}
}

func runKernelGuest(t *testing.T, series vm.Series) (out string) {
	kernel, err := vm.DebianKernel(series)
	if errors.Is(err, vm.ErrNoKernel) {
		testbed.Skip(t, err.Error())
	}
	must(t, err)
	setpriv, err := exec.LookPath("setpriv")
	must(t, err)
	guest := vm.Guest{
		Kernel: kernel,
		CPUs:   1,
		Files:  []string{gtrace, setpriv, caseFile(t, "job"), caseFile(t, "libcuda.so.1"), caseFile(t, "libslow-agent.so")},
		Script: contentOf(t, "testdata", "kernel.sh"),
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	out = t.TempDir()
	must(t, guest.Run(ctx, out))
	return out
}

func checkKernelGuest(t *testing.T, out string, multi bool) {
	traced := parseEvents(t, contentOf(t, out, "trace.jsonl"))
	outcome := func(t *testing.T, name string) (all events, made []puppetLaunch) {
		var pids []int
		for line := range strings.Lines(string(contentOf(t, out, name+".answers"))) {
			pid, launches := parsePuppetAnswer(t, line)
			pids, made = append(pids, pid), append(made, launches...)
		}
		return traced.where(func(e event) bool { return slices.Contains(pids, e.PID) }), made
	}
	wantAllAndReturns := func(t *testing.T, name string, waits int) {
		all, made := outcome(t, name)
		wantLaunches(t, all, made)
		if returned := all.of("wait").where(func(e event) bool { return e.HostDuration != nil && !e.Unfinished }); len(returned) != waits {
			t.Errorf("%d waits were seen to return, want %d: %+v", len(returned), waits, all.of("wait"))
		}
	}

	t.Run("every call of old and new worker threads is seen", func(t *testing.T) { wantAllAndReturns(t, "threads", 4) })
	t.Run("a job that seccomp kills at unknown calls outlives its return probes", func(t *testing.T) { wantAllAndReturns(t, "seccomp", 2) })
	for _, change := range []string{"fork", "exec"} {
		t.Run("after "+change+" calls count once, and the gap is reported", func(t *testing.T) {
			all, made := outcome(t, change)
			wantLaunchesOrGap(t, all, made)
			wantLastLaunches(t, all, made[len(made)-5:])
		})
	}
	t.Run("the agent wakes, sends its last, and sleeps after kill -9 too", func(t *testing.T) {
		wantSlowAgentsRecords(t, filepath.Join(out, "trace.gtrace"))
		if said := string(contentOf(t, out, "agent.states")); said != "awake\nasleep\nawake\nasleep\n" {
			t.Errorf("the agent said %q", said)
		}
	})
	t.Run("only uprobe_multi outlasts the main thread, and without it the gap is reported", func(t *testing.T) {
		all, made := outcome(t, "main-ends")
		if multi {
			wantLaunches(t, all, made)
			return
		}
		wantLaunchesOrGap(t, all, made)
	})
	t.Run("hang reads the job", func(t *testing.T) {
		var r hangReport
		if must(t, json.Unmarshal(contentOf(t, out, "hang.json"), &r)); r.Processes != 1 || len(r.Stacks) == 0 {
			t.Errorf("want one process and its stack: %+v", r)
		}
	})
	// Debian's kernels add a level of perf_event_paranoid, and start at it.
	t.Run("CAP_PERFMON is not enough, and the error says what is", func(t *testing.T) {
		wantPhrases(t, string(contentOf(t, out, "narrow.txt")), "gtrace: ", "or else CAP_SYS_ADMIN:")
	})
}
