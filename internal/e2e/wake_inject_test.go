//go:build linux

package e2e

import (
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
)

func TestInjectWakesAnAgentInEachRankBeforeTheTraceBegins(t *testing.T) {
	testbed.RequireRoot(t)
	job := testbed.Start(t, testbed.Options{})
	checked := runWell(t, gtraceIn(t.TempDir(), "check", "-p", strconv.Itoa(job.PID)))
	wantPhrases(t, checked.stdout, "the job has no agent", "trace with --inject", "no communicator has a profiler plugin")
	attach(t, job.PID).stop()
	if agentIn(t, job.RankPIDs[0]) != nil {
		t.Fatal("the agent was loaded unasked")
	}
	tr := attach(t, job.PID, "--inject")
	wantAgents(t, "in the trace", agentAwake, job.RankPIDs...)
	must(t, job.Run())
	tr.stop()
	wantAgents(t, "after the trace", agentAsleep, job.RankPIDs...)
	must(t, job.Quit())
}

func TestInjectWaitsUntilAProcessUsesTheGPU(t *testing.T) {
	for name, settings := range map[string][]string{"unprepared": {}, "preloaded": agentSettings(t)} {
		t.Run(name, func(t *testing.T) {
			command := exec.Command(caseFile(t, "job"), loadTinyDriver(t))
			command.Env = settings
			p := startPuppetWith(t, command)
			launcher := p.pid
			tr := attach(t, launcher, "--inject")
			// The exec gives the child a thread to borrow: its main one waits inside stdio.
			p.do("fork", "exec "+loadTinyDriver(t))
			pollUntil(t, "the child's agent wakes", func() bool {
				p.do("launch 1")
				view := agentIn(t, p.pid)
				return view != nil && *view == agentAwake
			})
			tr.stop()
			if view := agentIn(t, launcher); view != nil && (view.Running || len(settings) == 0) {
				t.Errorf("a process that only maps the driver has the agent %+v", view)
			}
		})
	}
}

func TestRefusedInjectionIsToldAtOnceAndTheTraceGoesOn(t *testing.T) {
	// This thread is the job's debugger.
	runtime.LockOSThread()
	p := startPuppet(t)
	const seize = 0x4206
	if _, _, errno := syscall.Syscall6(syscall.SYS_PTRACE, seize, uintptr(p.pid), 0, 0, 0, 0); errno != 0 {
		t.Fatal(errno)
	}
	tr := attach(t, p.pid, "--inject")
	p.do("launch 2")
	pollUntil(t, "gtrace tells of the refusal", func() bool {
		return strings.Contains(tr.Stderr(), "could not be loaded into pid "+p.pidText())
	})
	p.do("launch 2")
	all := tr.stop()
	wantLaunches(t, all, p.made)
	if notes := notesNamed(all, "inject_failed"); len(notes) != 1 || notes[0].Cure == "" {
		t.Errorf("remarks: %q", remarksIn(all))
	}
}
