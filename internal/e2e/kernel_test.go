//go:build linux

package e2e

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/vm"
)

func TestKernelWithoutUprobeMulti(t *testing.T) {
	kernel, err := vm.DebianKernel()
	if errors.Is(err, vm.ErrNoKernel) {
		testbed.Skip(t, err.Error())
	}
	must(t, err)
	guest := vm.Guest{
		Kernel: kernel,
		Files:  []string{gtrace, caseFile(t, "job"), caseFile(t, "libcuda.so.1"), caseFile(t, "libslow-agent.so")},
		Script: contentOf(t, "testdata", "old_kernel.sh"),
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	out := t.TempDir()
	must(t, guest.Run(ctx, out))

	outcome := func(t *testing.T, name string) (all events, made []puppetLaunch) {
		for line := range strings.Lines(string(contentOf(t, out, name+".answers"))) {
			_, launches := parsePuppetAnswer(t, line)
			made = append(made, launches...)
		}
		return parseEvents(t, contentOf(t, out, name+".jsonl")), made
	}

	t.Run("check says that detaching is slow", func(t *testing.T) {
		wantPhrases(t, string(contentOf(t, out, "check.txt")), "Linux 6.1.", "one perf event each", "libcuda.so.1")
	})
	t.Run("every call of old and new worker threads is seen", func(t *testing.T) {
		all, made := outcome(t, "threads")
		wantLaunches(t, all, made)
		returned := all.of("wait").where(func(e event) bool { return e.HostDuration != nil && !e.Unfinished })
		if len(returned) != 4 {
			t.Errorf("%d waits were seen to return, want 4: %+v", len(returned), all.of("wait"))
		}
	})
	for _, change := range []string{"fork", "exec"} {
		t.Run("after "+change+" calls count once, and the gap is reported", func(t *testing.T) {
			all, made := outcome(t, change)
			wantLaunchesOrGap(t, all, made)
			wantLastLaunches(t, all, made[len(made)-5:])
		})
	}
	t.Run("the agent wakes, sends its last, and sleeps after kill -9 too", func(t *testing.T) {
		wantSlowAgentsRecords(t, filepath.Join(out, "agent.gtrace"))
		if said := string(contentOf(t, out, "agent.states")); said != "awake\nasleep\nawake\nasleep\n" {
			t.Errorf("the agent said %q", said)
		}
	})
	t.Run("calls after the main thread has ended are traced or their gap reported", func(t *testing.T) {
		all, made := outcome(t, "main-ends")
		wantLaunchesOrGap(t, all, made)
	})
}
