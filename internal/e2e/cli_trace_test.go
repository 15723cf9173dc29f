//go:build linux

package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestPIDsAreTakenAsPeopleTypeThem(t *testing.T) {
	t.Parallel()
	a, b := startPuppet(t), startPuppet(t)
	thread := strconv.Itoa(a.do("old-thread 1")[0].TID)
	for name, arguments := range map[string][]string{
		"commas":         {"-p", a.pidText() + "," + b.pidText()},
		"quoted pgrep":   {"-p", a.pidText() + "\n" + b.pidText() + "\n"},
		"unquoted pgrep": {"-p", a.pidText(), b.pidText()},
		"repeated":       {"-p", a.pidText(), "--pid", b.pidText(), "-p", a.pidText()},
		"a thread's id":  {"-p", thread, "-p", b.pidText()},
	} {
		t.Run(name, func(t *testing.T) {
			a.t, b.t = t, t
			tr := startTrace(t, arguments...)
			made := slices.Concat(a.do("launch 3"), b.do("launch 2"))
			wantLaunches(t, tr.stop(), made)
			wantPhrases(t, tr.Stderr(), "Tracing 2 processes")
		})
	}
}

func TestDurationEndsTheTrace(t *testing.T) {
	t.Parallel()
	for flag, duration := range map[string]time.Duration{"1": time.Second, "300ms": 300 * time.Millisecond} {
		p := startPuppet(t)
		tr := attach(t, p.pid, "-d", flag)
		must(t, tr.Wait())
		traced := tr.events().of("process")
		if len(traced) != 1 || time.Duration(*traced[0].HostDuration) < duration {
			t.Errorf("-d %s: want one process, traced for at least that long: %+v", flag, traced)
		}
		p.finish()
	}
}

func TestDefaultOutputsAreACaptureATraceAndAProfile(t *testing.T) {
	t.Parallel()
	p, dir := startPuppet(t), t.TempDir()
	tr := startTraceWith(t, gtraceIn(dir, "-p", p.pidText()))
	p.do("launch 3")
	must(t, tr.Stop())
	names := namesIn(t, dir)
	stem := strings.TrimSuffix(names[0], ".gtrace")
	if !slices.Equal(names, []string{stem + ".gtrace", stem + ".pb.gz", stem + ".pftrace"}) {
		t.Fatalf("wrote %q", names)
	}
	wantPhrases(t, tr.Stderr(), names...)
	wantLaunches(t, exportedEvents(t, dir), p.made)
	// The report says more, and has the cure for missing GPU times in another place.
	summary := slices.DeleteFunc(strings.Split(tr.Stdout(), "\n"), func(line string) bool { return strings.Contains(line, "For GPU times") })
	for i, line := range summary {
		summary[i] = strings.Join(strings.Fields(line), " ")
	}
	wantPhrases(t, tr.Stdout(), "launch_batch 3")
	wantPhrases(t, runWell(t, gtraceIn(dir, "report", ".")).stdout, summary...)

	first := folderState(t, dir)
	runWell(t, gtraceIn(dir, "-p", p.pidText(), "-d", "1ms"))
	second := folderState(t, dir)
	for name := range first {
		if second[name] != first[name] {
			t.Errorf("a second trace changed %s", name)
		}
	}
}

func TestTraceWithoutACaptureLeavesOnlyItsOutput(t *testing.T) {
	t.Parallel()
	p, dir := startPuppet(t), t.TempDir()
	tr := startTraceWith(t, gtraceIn(dir, "-p", p.pidText(), "-o", eventsFile))
	p.do("launch 3")
	wantLaunches(t, tr.stop(), p.made)
	if names := namesIn(t, dir); !slices.Equal(names, []string{eventsFile}) {
		t.Errorf("wrote %q", names)
	}
}

func TestCaptureOnStandardOutputMovesTheSummaryAside(t *testing.T) {
	t.Parallel()
	p, dir := startPuppet(t), t.TempDir()
	tr := startTraceWith(t, gtraceIn(dir, "-p", p.pidText(), "-o", "capture=-"))
	p.do("launch 3")
	must(t, tr.Stop())
	wantPhrases(t, tr.Stderr(), "Kernels")
	r := runWell(t, gtraceIn(dir, "export", putFile(t, dir, "piped", []byte(tr.Stdout())), "-o", "jsonl=-"))
	wantLaunches(t, parseEvents(t, []byte(r.stdout)), p.made)
	if r.stderr != "" {
		t.Errorf("the capture is not whole: %s", r.stderr)
	}
}

func TestLiveEventsStopWhenTheirReaderGoesAway(t *testing.T) {
	t.Parallel()
	p, dir := startPuppet(t), t.TempDir()
	reader, writer, err := os.Pipe()
	must(t, err)
	command := gtraceIn(dir, "-p", p.pidText(), "-o", "jsonl=-", "-o", eventsFile)
	command.Stdout = writer
	tr := startTraceWith(t, command)
	writer.Close()

	p.do("launch 1")
	must(t, reader.SetReadDeadline(time.Now().Add(patience)))
	for lines, seen := bufio.NewReader(reader), false; !seen; {
		line, err := lines.ReadBytes('\n')
		must(t, err)
		seen = len(parseEvents(t, line).of("kernel")) > 0
	}
	reader.Close()

	// A closed pipe shows only at the next write.
	p.do("launch 1")
	must(t, tr.Wait())
	wantLaunches(t, tr.events(), p.made)
	p.finish()
}

func TestCheckDescribesAJobAndAttachesNothing(t *testing.T) {
	t.Parallel()
	p := startPuppet(t)
	dir := t.TempDir()
	r := runWell(t, gtraceIn(dir, "check", "-p", p.pidText()))
	wantPhrases(t, r.stdout, fmt.Sprintf("pid %d (job)", p.pid), "CUDA driver "+caseFile(t, "libcuda.so.1"), "2 functions")
	// A breakpoint, even one that is gone again, leaves the job a private copy of its page.
	for mapping := range bytes.SplitSeq(contentOf(t, "/proc", p.pidText(), "smaps"), []byte("VmFlags")) {
		if bytes.Contains(mapping, []byte(" r-xp ")) && bytes.Contains(mapping, []byte("libcuda.so.1")) {
			wantPhrases(t, string(mapping), "Anonymous: 0 kB")
		}
	}
	if names := namesIn(t, dir); names != nil {
		t.Errorf("check wrote %q", names)
	}
}

func TestTracesThatStartTogetherIntoOneFolderKeepTheirOwnFiles(t *testing.T) {
	t.Parallel()
	p, dir := startPuppet(t), t.TempDir()
	runWell(t, exec.Command("sh", "-c", `"$0" "$@" & "$0" "$@" && wait $!`, gtrace, "-p", p.pidText(), "-d", "1ms", "-o", dir))
	if names := namesIn(t, dir); len(names) != 6 {
		t.Errorf("wrote %q", names)
	}
}
