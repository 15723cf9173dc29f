//go:build linux

package e2e

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/parallel"
)

func TestStallIsDumpedOnceWithTheTimeBeforeIt(t *testing.T) {
	t.Parallel() // it mostly waits
	testbed.RequireRoot(t)
	job := parallel.Start(t, parallel.Options{Sync: parallel.Ahead, Fault: parallel.Fault{Kind: parallel.NeverArrives, Rank: 2, Step: 60}})
	w := startWatch(t, job.PID, "--keep", "1", "--stall", "4")
	must(t, job.Go())
	dump := w.awaitDump(1)
	wantPhrases(t, dump, "-stall")
	wantPhrases(t, w.Stderr(), "stall: no progress for", "Verdict: ", "rank 2")
	wantPhrases(t, runWell(t, gtraceIn("", "report", dump)).stdout, "rank 2", parallel.NeverArrives.Line())

	all := wantWholeDump(t, dump)
	truth, err := job.TruthAfterGate(2)
	must(t, err)
	calls := slices.DeleteFunc(truth.Calls, func(c testbed.Call) bool { return c.Kind != testbed.KindCollective })
	stop, traced := calls[len(calls)-1].Before, all.from(job.RankPIDs[2]).of("collective")
	calls = slices.DeleteFunc(calls, func(c testbed.Call) bool { return c.Before < stop-int64(900*time.Millisecond) })
	for _, c := range calls {
		if !slices.ContainsFunc(traced, func(e event) bool { return c.Before-1e5 <= e.Time && e.Time <= c.After+1e5 }) {
			t.Fatalf("the dump lacks the collective %v before the stop", time.Duration(stop-c.Before))
		}
	}

	metrics := w.await(4, "stalled")
	if metrics.sum("hang") != 1 || metrics.sum("hang_info", "cause", "never_arrived", "at_fault", "rank 2") != 1 {
		t.Errorf("gtrace_hang is %v, with %v", metrics.sum("hang"), metrics.of("hang_info"))
	}
	checkWithPromtool(t, w.page())
	pollUntil(t, "the stall has lasted twice as long", func() bool { return w.scrape().sum("idle_seconds", "rank", 2) > 8.5 })
	if metrics = w.scrape(); metrics.sum("stalls_total") != 1 || metrics.sum("dumps_total") != 1 || len(namesIn(t, w.path("dumps"))) != 1 {
		t.Errorf("%v stalls gave %q", metrics.sum("stalls_total"), namesIn(t, w.path("dumps")))
	}
}

func TestSignalAndRequestDumpTheLastSecondsWithTheirNotes(t *testing.T) {
	testbed.RequireRoot(t)
	stripped, err := installedNCCL(t, testbed.DefaultNCCL).Stripped()
	must(t, err)
	job := testbed.Start(t, testbed.Options{NCCL: stripped, Steps: testbed.UntilStopped})
	whole := attach(t, job.PID)
	w := startWatch(t, job.PID, "--keep", "1")
	must(t, job.Go())
	notes := whole.stop().of("note").from(job.RankPIDs[0])
	time.Sleep(2 * time.Second)

	asked := time.Now().UnixNano()
	w.signal()
	all := wantWholeDump(t, w.awaitDump(1)).from(job.RankPIDs[0])
	if len(notes) == 0 {
		t.Error("a stripped NCCL gave no note")
	}
	for _, note := range notes {
		if len(notesNamed(all, note.Name)) != 1 && note.Name != "no_wait" {
			t.Errorf("the dump has the notes %q, and not %s", remarksIn(all), note.Name)
		}
	}
	if status, body := askLoopback(t, "POST", w.address+"/dump", http.Header{"Origin": {"null"}}); status != http.StatusForbidden {
		t.Errorf("a web page got %d: %s", status, body)
	}
	status, body := askLoopback(t, "POST", w.address+"/dump", http.Header{})
	if status != http.StatusOK || strings.TrimSpace(string(body)) != w.awaitDump(2) {
		t.Fatalf("a request got %d: %s", status, body)
	}
	wantWholeDump(t, w.awaitDump(2))
	if metrics := w.scrape(); metrics.sum("dumps_total", "reason", "signal") != 1 || metrics.sum("dumps_total", "reason", "request") != 1 ||
		metrics.sum("stalls_total")+metrics.sum("hang") != 0 {
		t.Errorf("dumps %v, and %v stalls", metrics.of("dumps_total"), metrics.sum("stalls_total"))
	}

	must(t, job.Stop())
	must(t, job.Done())
	truth, err := job.TruthAfterGate(0)
	must(t, err)
	process, traced := all.of("process")[0], all.of("collective")
	from, to := process.Time, process.Time+*process.HostDuration
	if length := time.Duration(to - from); length < time.Second || from < asked-int64(1900*time.Millisecond) {
		t.Errorf("the dump has %v, from %v before the signal", length, time.Duration(asked-from))
	}
	var within, touching int
	for _, c := range truth.Calls {
		if c.Kind == testbed.KindCollective && c.After >= from && c.Before <= to+1e7 {
			if touching++; c.Before >= from+1e7 && c.After <= to {
				within++
			}
		}
	}
	if within == 0 || len(traced) < within || len(traced) > touching {
		t.Errorf("the dump has %d collectives, want %d to %d", len(traced), within, touching)
	}
	must(t, w.Stop())
}

func TestDumpsStayWithinTheirLimitAndOutliveAFullDisk(t *testing.T) {
	const limit = 64 << 10
	box, dir := newSandbox(t), t.TempDir()
	runWell(t, box.command("mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", dir))
	job := testbed.Start(t, testbed.Options{Steps: testbed.UntilStopped, Prefix: box.command().Args})
	w, pid := box.startWatch(t, "--dumps", dir, "--dump-limit", "64K")
	must(t, job.Go())
	outside := box.path(dir)

	_ = os.WriteFile(filepath.Join(outside, "filler"), make([]byte, 2<<20), 0o644) // it fills the disk and fails
	must(t, syscall.Kill(pid, syscall.SIGUSR1))
	w.await(1, "dump_failures_total", "reason", "signal")
	pollUntil(t, "the failure is logged", func() bool { return strings.Contains(w.Stderr(), "the disk is full") })
	if names := namesIn(t, outside); !slices.Equal(names, []string{"filler"}) {
		t.Errorf("a dump that failed left %q", names)
	}
	must(t, os.Truncate(filepath.Join(outside, "filler"), 2*limit))

	pollUntil(t, "the memory for dumps is nearly full", func() bool { return w.scrape().sum("kept_bytes") > limit/4 })
	var dumps []string
	for len(dumps) == 0 || slices.Contains(namesIn(t, outside), dumps[0]) {
		if len(dumps) == 8 {
			t.Fatalf("none of %q was removed", dumps)
		}
		must(t, syscall.Kill(pid, syscall.SIGUSR1))
		dumps = append(dumps, filepath.Base(w.awaitDump(len(dumps)+1)))
		files, err := filepath.Glob(filepath.Join(outside, "*", "*"))
		must(t, err)
		size := 0
		for _, file := range files {
			size += len(contentOf(t, file))
		}
		if size > limit {
			t.Fatalf("the dumps take %d bytes", size)
		}
	}
	wantWholeDump(t, filepath.Join(outside, dumps[len(dumps)-1]))
	if len(contentOf(t, outside, "filler")) != 2*limit {
		t.Error("another's file was touched")
	}
}

// startWatch watches all in the sandbox, and returns gtrace's own pid too.
func (s sandbox) startWatch(t *testing.T, arguments ...string) (*watcher, int) {
	t.Helper()
	command := s.command(slices.Concat([]string{gtrace}, watchArguments("--all"), arguments)...)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	w := startWatchWith(t, command)
	t.Cleanup(func() { _ = syscall.Kill(-w.Process.Pid, syscall.SIGKILL) }) // it may have ended
	return w, lastDescendant(t, w.Process.Pid)
}

func TestJobsComeAndGoUnderWatchAndLeaveNothing(t *testing.T) {
	t.Parallel() // it mostly waits
	box, dumps := newSandbox(t), t.TempDir()
	w, _ := box.startWatch(t, "--dumps", dumps, "--stall", "4")
	var descriptors []float64
	for range 3 {
		job := testbed.Start(t, testbed.Options{Steps: testbed.UntilStopped, Prefix: box.command().Args})
		must(t, job.Go())
		pollUntil(t, "both ranks are counted", func() bool {
			all := w.scrape()
			return all.sum("collective_calls_total", "rank", 0) > 0 && all.sum("collective_calls_total", "rank", 1) > 0 && all.sum("process_info") == 2
		})
		must(t, job.Stop())
		must(t, job.Done())
		must(t, job.Quit())
		pollUntil(t, "the job's series and descriptors are gone", func() bool {
			all := w.scrape()
			open := all.sum("", "__name__", "process_open_fds")
			if len(all.of("", "pid", "")) < len(all) || all.sum("processes") > 0 || len(descriptors) > 0 && open > descriptors[0]+2 {
				return false
			}
			descriptors = append(descriptors, open)
			return true
		})
	}
	time.Sleep(4500 * time.Millisecond)
	if stalls := w.scrape().sum("stalls_total"); stalls != 0 || len(namesIn(t, dumps)) > 0 {
		t.Errorf("jobs that ended gave %v stalls", stalls)
	}
}

func TestWatchRefusesWhatItCannotUseBeforeItAttaches(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	pid := startPuppet(t).pidText()
	for _, c := range []struct {
		arguments, phrase string
		status            int
	}{
		{"--all", "either -p PID or --all", 2},
		{"--keep 0", "a second or more", 2},
		{"--stall soon", "a second or more", 2},
		{"--dump-limit 99999999999T", "write a size", 2},
		{"--listen 9747", "127.0.0.1:9747", 2},
		{"--textfile metrics.txt", ".prom", 2},
		{"--textfile missing/gtrace.prom", "does not exist", 1},
		{"--dumps missing/dumps", "does not exist", 1},
		{"--listen " + taken.Addr().String(), "choose another address", 1},
	} {
		wantRefusal(t, gtraceIn(t.TempDir(), append(watchArguments("-p", pid), strings.Fields(c.arguments)...)...), c.status, c.phrase)
	}
}
