//go:build linux

package e2e

import (
	"encoding/json"
	"syscall"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
)

func lostRecordsIn(t *testing.T, all events) (lost int) {
	t.Helper()
	for _, e := range all.of("lost") {
		if e.Count == nil {
			t.Fatalf("a loss has no count: %+v", e)
		}
		lost += int(*e.Count)
	}
	return lost
}

func TestKeptAndLostAddUpToSent(t *testing.T) {
	testbed.RequireRoot(t)
	driver, err := testbed.RealDriver()
	must(t, err)
	bench, err := testbed.StartLaunchBench(driver)
	must(t, err)
	defer bench.Close()
	tr := attach(t, bench.PID, "--buffer", "16K")
	const burst, bursts = 50_000, 3
	for i := range bursts {
		// One burst finds gtrace stopped, so that the ring overflows on any machine.
		must(t, tr.Process.Signal(map[bool]syscall.Signal{true: syscall.SIGSTOP, false: syscall.SIGCONT}[i == 1]))
		_, err := bench.Run(testbed.LaunchLoop, burst)
		must(t, err)
	}
	all := tr.stop()
	kept, lost := len(all.of("kernel")), lostRecordsIn(t, all)
	if kept == 0 || lost == 0 || kept+lost != burst*bursts {
		t.Errorf("kept %d + lost %d, but sent %d", kept, lost, burst*bursts)
	}
	wantPhrases(t, tr.Stdout(), "records lost", "raise --buffer")

	var report struct {
		Lost     int `json:"lost_records"`
		Findings []struct{ Kind, Cure string }
	}
	must(t, json.Unmarshal([]byte(runWell(t, gtraceIn(tr.dir, "report", "--json", captureFile)).stdout), &report))
	if report.Lost != lost || len(report.Findings) != 1 || report.Findings[0].Kind != "lost" || report.Findings[0].Cure == "" {
		t.Errorf("want %d lost records and a finding with a cure, got %+v", lost, report)
	}
}

func TestLossIsShownWhereItHappened(t *testing.T) {
	p := startPuppet(t)
	tr := attach(t, p.pid, "--buffer", "16K")
	must(t, tr.Process.Signal(syscall.SIGSTOP))
	p.do("launch 5000")
	must(t, tr.Process.Signal(syscall.SIGCONT))
	p.launchUntilTraced(tr.path(captureFile))
	all := tr.stop()

	kernels, holes := all.of("kernel"), 0
	for i := 1; i < len(kernels); i++ {
		before, after := kernels[i-1], kernels[i]
		if after.Grid[0] == before.Grid[0]+1 {
			continue
		}
		holes++
		between := all.of("lost").where(func(e event) bool { return e.Time >= before.Time && e.Time+*e.HostDuration <= after.Time })
		if missing := int(after.Grid[0] - before.Grid[0] - 1); lostRecordsIn(t, between) < missing {
			t.Errorf("%d launches are missing from %d to %d, and the losses are %+v", missing, before.Time, after.Time, all.of("lost"))
		}
	}
	if holes == 0 {
		t.Error("the ring did not overflow")
	}
}

func TestLossJustBeforeTheJobEndsIsCounted(t *testing.T) {
	p := startPuppet(t)
	tr := attach(t, p.pid, "--buffer", "16K")
	must(t, tr.Process.Signal(syscall.SIGSTOP))
	p.do("launch 5000")
	p.finish()
	must(t, tr.Process.Signal(syscall.SIGCONT))
	must(t, tr.Wait())
	all := tr.events()
	if kept, lost := len(all.of("kernel")), lostRecordsIn(t, all); lost == 0 || kept+lost < len(p.made) {
		t.Errorf("kept %d + lost %d, but launched %d", kept, lost, len(p.made))
	}
}

func TestCallThatNeverReturnsIsMarkedUnfinished(t *testing.T) {
	for name, end := range map[string]func(*puppet, *trace) error{
		"the trace ends":    func(_ *puppet, tr *trace) error { return tr.Stop() },
		"the job is killed": func(p *puppet, tr *trace) error { p.killGroup(); return tr.Wait() },
	} {
		t.Run(name, func(t *testing.T) {
			p := startPuppet(t)
			tr := attach(t, p.pid)
			p.do("launch 1", "hang")
			must(t, end(p, tr))
			waits := tr.events().of("wait")
			if len(waits) != 2 || waits[0].Unfinished || !waits[1].Unfinished || waits[1].Stream != "0x6000" {
				t.Errorf("want a wait that returned, and an unfinished one for stream 0x6000: %+v", waits)
			}
			wantPhrases(t, tr.Stdout(), "Unfinished", "cuStreamSynchronize")
		})
	}
}

func TestHangIsAsLongAsACaptureThatWasCutShort(t *testing.T) {
	p := startPuppet(t)
	tr := attach(t, p.pid)
	p.do("hang")
	// Segments go on being written while the job makes no call.
	const hung = 500 * time.Millisecond
	time.Sleep(hung)
	for range 4 {
		size := len(contentOf(t, tr.path(captureFile)))
		pollUntil(t, "the capture grows", func() bool { return len(contentOf(t, tr.path(captureFile))) > size })
	}
	tr.Kill()
	waits := exportedEvents(t, tr.path(captureFile)).of("wait")
	if len(waits) != 1 || !waits[0].Unfinished {
		t.Fatalf("want one unfinished wait, got %+v", waits)
	}
	if lasted := time.Duration(*waits[0].HostDuration); lasted < hung {
		t.Errorf("the wait is said to have lasted %v, and lasted at least %v", lasted, hung)
	}
}
