//go:build linux

package e2e

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gtrace/gtrace/internal/agentlib"
	"github.com/gtrace/gtrace/internal/capture"
	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/internal/testbed"
)

// recordsIn returns a capture's records of one kind. The capture may still be growing.
func recordsIn(t *testing.T, path string, kind record.Kind) (found []record.Record) {
	t.Helper()
	reader, err := capture.NewReader(bytes.NewReader(contentOf(t, path)))
	must(t, err)
	for {
		segment, err := reader.Next()
		var damage *capture.DamageError
		if errors.Is(err, io.EOF) || errors.As(err, &damage) && damage.Cut {
			return found
		}
		must(t, err)
		for len(segment) > 0 {
			var r record.Record
			r, segment, err = record.Next(segment)
			must(t, err)
			if r.Kind() == kind {
				found = append(found, slices.Clone(r))
			}
		}
	}
}

func startWithSlowAgent(t *testing.T, settings ...string) (p *puppet, log string) {
	t.Helper()
	log = filepath.Join(t.TempDir(), "agent.log")
	command := exec.Command(caseFile(t, "job"), loadTinyDriver(t), "load "+caseFile(t, "libslow-agent.so"))
	command.Env = append([]string{"SLOW_AGENT_LOG=" + log}, settings...)
	return startPuppetWith(t, command), log
}

// wantSlowAgentsRecords fails unless a capture has all that the slow agent sends last, and nothing else.
func wantSlowAgentsRecords(t *testing.T, path string) {
	t.Helper()
	works := recordsIn(t, path, record.AgentWork)
	if len(works) != 3*256 {
		t.Fatalf("%d works, want 3 lists of 256", len(works))
	}
	detach := thoseThat(recordsIn(t, path, record.Detach), func(r record.Record) bool { return r.Process() == works[0].Process() })[0]
	for i, work := range works {
		if got := work.OrZero(record.WorkCorrelation); got != uint64(i+1) || work.Time() > detach.Time() {
			t.Fatalf("work %d has correlation %d, and comes %d ns after the detach", i+1, got, work.Time()-detach.Time())
		}
	}
	if calls := recordsIn(t, path, record.AgentCall); len(calls) > 0 {
		t.Errorf("%d calls from outside the trace are in it", len(calls))
	}
	if !slices.ContainsFunc(recordsIn(t, path, record.DefineAddress), func(r record.Record) bool {
		return r.OrZero(record.AddressValue) == works[0].OrZero(record.WorkName) && string(r.Tail()) == "\x00slow_kernel"
	}) {
		t.Error("the name that was sent while the agent woke is lost")
	}
}

func TestTraceWaitsForASlowAgentAtBothEnds(t *testing.T) {
	p, log := startWithSlowAgent(t)
	tr := attach(t, p.pid)
	if said, _ := os.ReadFile(log); string(said) != "awake\n" {
		t.Errorf("the trace began when the agent had said %q", said)
	}
	made := p.do("launch 3")
	wantLaunches(t, tr.stop(), made)
	wantSlowAgentsRecords(t, tr.path(captureFile))
}

func TestAgentsLastRecordsOutliveItsProcess(t *testing.T) {
	p, _ := startWithSlowAgent(t)
	tr := attach(t, p.pid)
	p.finish()
	must(t, tr.Wait())
	wantSlowAgentsRecords(t, tr.path(captureFile))
}

func TestAgentThatDoesNotAnswerGetsANote(t *testing.T) {
	wantNote := func(t *testing.T, all events, code string) {
		t.Helper()
		if notes := notesNamed(all, code); len(notes) != 1 || notes[0].Cure == "" {
			t.Errorf("want one %s with a cure, among %q", code, remarksIn(all))
		}
	}
	t.Run("hung", func(t *testing.T) {
		p, _ := startWithSlowAgent(t, "SLOW_AGENT_HANGS=1")
		wantNote(t, attach(t, p.pid).stop(), "agent_not_flushed")
	})
	t.Run("stopped before the trace", func(t *testing.T) {
		p, _ := startWithSlowAgent(t)
		must(t, syscall.Kill(p.pid, syscall.SIGSTOP))
		wantNote(t, attach(t, p.pid).stop(), "agent_not_awake")
	})
	t.Run("stopped during the trace", func(t *testing.T) {
		p, log := startWithSlowAgent(t)
		tr := attach(t, p.pid)
		must(t, syscall.Kill(p.pid, syscall.SIGSTOP))
		wantNote(t, tr.stop(), "agent_not_flushed")
		must(t, syscall.Kill(p.pid, syscall.SIGCONT))
		pollUntil(t, "the agent sleeps", func() bool { return string(contentOf(t, log)) == "awake\nasleep\n" })
	})
}

func TestLateAgentIsNoGap(t *testing.T) {
	log := filepath.Join(t.TempDir(), "agent.log")
	t.Setenv("SLOW_AGENT_LOG", log)
	p := startPuppet(t)
	tr := attach(t, p.pid)
	p.do("load " + caseFile(t, "libslow-agent.so"))
	pollUntil(t, "the agent wakes", func() bool { said, _ := os.ReadFile(log); return len(said) > 0 })
	if all := tr.stop(); len(all.of("lost")) > 0 {
		t.Errorf("remarks: %q", remarksIn(all))
	}
}

func agentSettings(t *testing.T) []string {
	t.Helper()
	settings, err := testbed.AgentVariables(gtrace, t.TempDir())
	must(t, err)
	return settings
}

func TestAgentAloneMakesNoGPUProcess(t *testing.T) {
	command := exec.Command(caseFile(t, "job"))
	command.Env = agentSettings(t)
	p := startPuppetWith(t, command)
	if agentIn(t, p.pid) == nil {
		t.Fatal("the agent is not loaded")
	}
	wantRefusal(t, gtraceIn(t.TempDir(), "-p", p.pidText()), 1, "no GPU library is loaded")
}

// An agentView is what a process's memory says of the real agent, found by its symbols.
type agentView struct {
	Semaphore      uint16
	Running, Awake bool
}

// agentIn returns nil if the process has no agent.
func agentIn(t *testing.T, pid int) *agentView {
	t.Helper()
	for line := range strings.Lines(string(contentOf(t, fmt.Sprintf("/proc/%d/maps", pid)))) {
		if !strings.Contains(line, agentlib.Name) {
			continue
		}
		start, _, _ := strings.Cut(line, "-")
		base, err := strconv.ParseUint(start, 16, 64)
		must(t, err)
		word := func(symbol string, index uint64) uint64 { return wordAt(t, pid, base+agentSymbol(t, symbol)+8*index) }
		return &agentView{uint16(word("gtrace_report_semaphore", 0)), word("gtrace_agent_state", 0) != 0, word("gtrace_agent_state", 1) != 0}
	}
	return nil
}

func agentSymbol(t *testing.T, name string) uint64 {
	file, err := elf.NewFile(bytes.NewReader(agentlib.Image()))
	must(t, err)
	symbols, err := file.Symbols()
	must(t, err)
	return symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name })].Value
}

func wordAt(t *testing.T, pid int, address uint64) (word uint64) {
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	must(t, err)
	defer memory.Close()
	must(t, binary.Read(io.NewSectionReader(memory, int64(address), 8), binary.LittleEndian, &word))
	return word
}

var agentAsleep, agentAwake = agentView{Running: true}, agentView{Semaphore: 1, Running: true, Awake: true}

func wantAgents(t *testing.T, when string, want agentView, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		if got := agentIn(t, pid); got == nil || *got != want {
			t.Errorf("%s, the agent of pid %d is %+v, want %+v", when, pid, got, want)
		}
	}
}

func TestAgentIsAwakeOnlyWhileTraced(t *testing.T) {
	testbed.RequireRoot(t)
	job := testbed.Start(t, testbed.Options{Env: agentSettings(t)})
	checked := runWell(t, gtraceIn(t.TempDir(), "check", "-p", strconv.Itoa(job.PID)))
	wantPhrases(t, checked.stdout, agentlib.Name, "from the agent, which is asleep", "from the agent, which is NCCL's profiler plugin")
	wantAgents(t, "after a check", agentAsleep, job.RankPIDs...)

	first := attach(t, job.PID)
	wantAgents(t, "in a trace", agentAwake, job.RankPIDs...)
	second := attach(t, job.PID)
	all := first.stop()
	wantAgents(t, "while a second trace goes on", agentAwake, job.RankPIDs...)
	all = append(all, second.stop()...)
	wantAgents(t, "after both", agentAsleep, job.RankPIDs...)
	if len(notesNamed(all, "agent_not_awake"))+len(notesNamed(all, "agent_not_flushed")) > 0 {
		t.Errorf("remarks: %q", remarksIn(all))
	}

	killed := attach(t, job.PID)
	wantAgents(t, "in a later trace", agentAwake, job.RankPIDs...)
	killed.Kill()
	for _, pid := range job.RankPIDs {
		pollUntil(t, "the agent sleeps after kill -9", func() bool { return *agentIn(t, pid) == agentAsleep })
	}
	must(t, job.Run())
	must(t, job.Quit())
}
