//go:build linux

package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestSignalsEndTheTraceWithWholeFiles(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		p := startPuppet(t)
		tr := attach(t, p.pid)
		p.do("launch 5")
		must(t, tr.Process.Signal(signal))
		wantWholeTrace(t, tr, p.made)
		p.finish()
	}
}

// wantWholeTrace waits for gtrace to end.
func wantWholeTrace(t *testing.T, tr *trace, made []puppetLaunch) {
	t.Helper()
	must(t, tr.Wait())
	wantLaunches(t, tr.events(), made)
	wantPhrases(t, tr.Stdout(), "Kernels")
	if r := runWell(t, gtraceIn(tr.dir, "report", captureFile)); r.stderr != "" {
		t.Errorf("the capture is not whole: %s", r.stderr)
	}
}

func TestTraceEndsWithTheLastJob(t *testing.T) {
	first, second := startPuppet(t), startPuppet(t)
	tr := attach(t, first.pid, "-p", second.pidText())
	first.finish()
	first.awaitOnDisk(tr.path(captureFile))
	second.finish()
	wantWholeTrace(t, tr, slices.Concat(first.made, second.made))
}

func TestKilledJobLeavesAWholeTraceWithNames(t *testing.T) {
	p := startPuppet(t)
	tr := attach(t, p.pid)
	p.do("launch 5")
	p.killGroup()
	wantWholeTrace(t, tr, p.made)
	for _, e := range tr.events().of("kernel") {
		wantPhrases(t, e.Name, "launch_batch")
	}
}

func TestNewProcessIsTracedOrTheGapIsReported(t *testing.T) {
	for name, orders := range map[string][]string{
		"fork":          {"fork"},
		"two forks":     {"fork", "fork"},
		"exec":          {"exec " + loadTinyDriver(t)},
		"fork and exec": {"fork", "exec " + loadTinyDriver(t)},
	} {
		t.Run(name, func(t *testing.T) {
			p := startPuppet(t)
			tr := attach(t, p.pid)
			// Another thread than the main one, since exec starts the numbers again.
			first := p.do("old-thread 3")
			p.do(append(orders, "launch 3")...)
			p.launchUntilTraced(tr.path(captureFile))
			last := p.do("new-thread 3")
			all := tr.stop()
			wantLaunches(t, all.where(func(e event) bool { return e.TID == first[0].TID }), first)
			wantLaunchesOrGap(t, all, p.made)
			wantLastLaunches(t, all, last)
			p.finish()
		})
	}
}

func TestWorkersAreTracedAfterTheMainThreadHasEnded(t *testing.T) {
	t.Run("during the trace", func(t *testing.T) {
		p := startPuppet(t)
		tr := attach(t, p.pid)
		p.do("old-thread 3", "end-main-thread", "old-thread 3", "new-thread 3")
		wantLaunchesOrGap(t, tr.stop(), p.made)
		p.finish()
	})
	t.Run("before the trace, or else the error says so", func(t *testing.T) {
		p := startPuppet(t, "end-main-thread")
		if r := run(t, gtraceIn(t.TempDir(), "-p", p.pidText(), "-d", "1ms")); r.status != 0 {
			wantPhrases(t, r.stderr, "main thread")
			return
		}
		wantAllTraced(t, p)
	})
}

func TestStrangerWithAReusedPIDIsNotTraced(t *testing.T) {
	box := newSandbox(t)
	// The jobs get pids far above those that gtrace's threads take.
	startAt := func(pid string) *puppet {
		const script = `exec 3<&0; echo $(($0 - 1)) >/proc/sys/kernel/ns_last_pid; "$@" <&3 & wait $!`
		return startPuppetWith(t, box.command("sh", "-c", script, pid, caseFile(t, "job"), loadTinyDriver(t)))
	}
	ending, lasting := startAt("1000"), startAt("2000")
	tr := box.startTrace(t.TempDir(), "-p", "1000,2000")
	ending.finish()
	stranger := startAt("1000")
	if stranger.pid != ending.pid {
		t.Logf("another task took pid %d, so the stranger has %d", ending.pid, stranger.pid)
	}
	for range 2 {
		stranger.do("launch 3")
		lasting.do("launch 3")
		lasting.awaitOnDisk(tr.path(captureFile))
	}
	wantLaunches(t, tr.stop(), slices.Concat(ending.made, lasting.made))
}

func TestCaptureExistsOnceTracingIsAnnounced(t *testing.T) {
	p := startPuppet(t)
	for range 3 {
		tr := attach(t, p.pid)
		tr.Kill()
		if r := run(t, gtraceIn(tr.dir, "report", captureFile)); !strings.Contains(r.stderr, "cut short") {
			t.Fatalf("want a capture that was cut short, got %v", r)
		}
	}
}
