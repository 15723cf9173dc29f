//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
)

func TestExitStatusIsTheCommands(t *testing.T) {
	t.Parallel()
	testbed.RequireRoot(t)
	for script, status := range map[string]int{"exit 0": 0, "exit 7": 7, "kill -TERM $$": 128 + int(syscall.SIGTERM)} {
		dir := t.TempDir()
		if r := run(t, gtraceIn(dir, "-o", captureFile, "--", "sh", "-c", script)); r.status != status {
			t.Errorf("%s: want status %d, got %v", script, status, r)
		}
		runWell(t, gtraceIn(dir, "report", captureFile))
	}
}

func TestCommandAndOutputsBelongToTheUserWhoRanSudo(t *testing.T) {
	t.Parallel()
	testbed.RequireRoot(t)
	dir := openFolder(t)
	command := gtraceIn(dir, "--", "sh", "-c", `echo "$(id -u) $(id -G) $USER" >identity`)
	command.Env = append(os.Environ(), fmt.Sprint("SUDO_UID=", nobodyID), fmt.Sprint("SUDO_GID=", nobodyID), "SUDO_USER=nobody")
	runWell(t, command)
	if got, want := string(contentOf(t, dir, "identity")), fmt.Sprintln(nobodyID, nobodyID, "nobody"); got != want {
		t.Errorf("the command ran as %q, want %q", got, want)
	}
	names := namesIn(t, dir)
	if len(names) != 4 {
		t.Errorf("want the command's file and three outputs, got %q", names)
	}
	for _, name := range names {
		var stat syscall.Stat_t
		must(t, syscall.Stat(dir+"/"+name, &stat))
		if stat.Uid != nobodyID || stat.Gid != nobodyID {
			t.Errorf("%s belongs to %d:%d", name, stat.Uid, stat.Gid)
		}
	}
}

// startPuppetUnderGtrace runs the job as the COMMAND of a trace. The summary, which shares standard
// output with the job's answers, comes only once the trace has ended.
func startPuppetUnderGtrace(t *testing.T, job []string, flags ...string) (*puppet, *trace) {
	t.Helper()
	command := gtraceIn(t.TempDir(), append(flags, "-o", captureFile, "-o", eventsFile, "--")...)
	command.Args = append(command.Args, job...)
	p := wirePuppet(t, command)
	tr := startTraceWith(t, command)
	t.Cleanup(p.killGroup)
	p.awaitStart()
	return p, tr
}

func TestCommandIsTracedFromItsStartOrTheGapIsReported(t *testing.T) {
	t.Parallel()
	p, tr := startPuppetUnderGtrace(t, []string{caseFile(t, "job"), loadTinyDriver(t), "launch 5"})
	p.launchUntilTraced(tr.path(captureFile))
	last := p.do("new-thread 5")
	p.orders.Close()
	must(t, tr.Wait())
	wantLaunchesOrGap(t, tr.events(), p.made)
	wantLastLaunches(t, tr.events(), last)
}

func TestCommandGoesOnAfterTheDuration(t *testing.T) {
	t.Parallel()
	testbed.RequireRoot(t)
	command := gtraceIn(t.TempDir(), "-d", "100ms", "-o", eventsFile, "--", "sh", "-c", "read -r status; exit $status")
	input, err := command.StdinPipe()
	must(t, err)
	tr := startTraceWith(t, command)
	defer input.Close()
	pollUntil(t, "the trace has ended", func() bool { return strings.Contains(tr.Stderr(), "goes on") })
	tr.events()
	fmt.Fprintln(input, 5)
	if err := tr.Wait(); tr.ProcessState.ExitCode() != 5 {
		t.Errorf("want the command's status 5, got %v", err)
	}
}

func TestCommandGetsItsOwnFlagsAndNoneOfGtracesFiles(t *testing.T) {
	t.Parallel()
	testbed.RequireRoot(t)
	job := []string{"sh", "-c", `echo "$@"; ls /proc/self/fd; echo end`, "sh", "-p", "--all", "export", "--help"}
	alone := runWell(t, exec.Command(job[0], job[1:]...)).stdout
	if traced := runWell(t, gtraceIn(t.TempDir(), append([]string{"--"}, job...)...)).stdout; !strings.HasPrefix(traced, alone) {
		t.Errorf("alone, the command prints:\n%s\nand traced:\n%s", alone, traced)
	}
}
