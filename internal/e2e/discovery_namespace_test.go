//go:build linux

package e2e

import (
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestJobInAContainerIsTracedUnderHostPIDs(t *testing.T) {
	t.Parallel()
	box, dir := newSandbox(t), t.TempDir()
	runWell(t, box.command("mount", "-t", "tmpfs", "tmpfs", dir))
	putFile(t, box.path(dir), "libcuda.so.1", contentOf(t, caseFile(t, "libcuda.so.1")))
	decoy := putFile(t, dir, "libcuda.so.1", contentOf(t, caseFile(t, "libshim.so")))
	p := startPuppetWith(t, box.command(caseFile(t, "job"), "load "+decoy))

	tr := attach(t, p.command.Process.Pid)
	made := p.seenFrom(0, p.do("launch 3", "old-thread 3"))
	all := tr.stop()
	wantLaunches(t, all, made)
	for _, e := range all.of("kernel") {
		wantPhrases(t, e.Name, "launch_batch")
	}
}

func TestGtraceInAContainerGivesThatContainersPIDs(t *testing.T) {
	t.Parallel()
	for name, wrapper := range map[string][]string{
		"beside the job": nil,
		"above the job":  {"unshare", "--pid", "--fork"},
	} {
		t.Run(name, func(t *testing.T) {
			box := newSandbox(t)
			p := startPuppetWith(t, box.command(append(wrapper, caseFile(t, "job"), loadTinyDriver(t))...))
			pid := p.seenFrom(1, p.do("launch 1"))[0].PID
			tr := box.startTrace(t.TempDir(), "-p", strconv.Itoa(pid))
			made := p.seenFrom(1, p.do("launch 3", "old-thread 3"))
			wantLaunches(t, tr.stop(), made)
		})
	}
}

func TestAllTracesPresentAndFutureJobsOfItsNamespace(t *testing.T) {
	t.Parallel()
	box, outsider := newSandbox(t), startPuppet(t)
	early := startPuppetWith(t, box.command(caseFile(t, "job"), loadTinyDriver(t)))
	tr := box.startTrace(t.TempDir(), "--all")
	early.do("launch 3")
	early.finish()
	outsider.do("launch 3")

	late := startPuppetWith(t, box.command(caseFile(t, "job"), loadTinyDriver(t), "launch 3"))
	late.launchUntilTraced(tr.path(captureFile))
	last := late.do("new-thread 3")
	all := tr.stop()
	wantLaunches(t, all.from(early.pid), early.made)
	wantLaunchesOrGap(t, all, slices.Concat(early.made, late.made))
	wantLastLaunches(t, all, last)
}

func TestCheckWithoutPIDsListsTheGPUProcesses(t *testing.T) {
	t.Parallel()
	box := newSandbox(t)
	wantPhrases(t, runWell(t, box.command(gtrace, "check")).stdout, "No process has a GPU library")
	p := startPuppetWith(t, box.command(caseFile(t, "job"), loadTinyDriver(t)))
	listed := runWell(t, box.command(gtrace, "check")).stdout
	if strings.Count(listed, "\npid ") != 1 || !strings.Contains(listed, "\npid "+p.pidText()+" (job)\n") {
		t.Errorf("want only pid %d in:\n%s", p.pid, listed)
	}
}

func TestProcOfAnotherNamespaceIsRefused(t *testing.T) {
	t.Parallel()
	command := exec.Command("unshare", "--pid", "--fork", gtrace, "-d", "1", "-p", startPuppet(t).pidText())
	command.Dir = t.TempDir()
	wantRefusal(t, command, 1, "another pid namespace", "--mount-proc")
}
