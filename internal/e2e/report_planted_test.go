//go:build linux

package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/generated"
	"github.com/gtrace/gtrace/internal/testbed/parallel"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
	"github.com/gtrace/gtrace/internal/testbed/traceproc"
)

// tracePlanted returns the folder of a capture of the job's steps.
func tracePlanted(t *testing.T, options parallel.Options, agent bool) (*parallel.Job, string) {
	t.Helper()
	testbed.RequireRoot(t)
	if agent {
		variables, err := testbed.AgentVariables(gtrace, t.TempDir())
		must(t, err)
		options.Env = variables
	}
	job, folder := parallel.Start(t, options), t.TempDir()
	var tracers []*testbed.Tracer
	for node := range job.Nodes() {
		tracer, err := testbed.StartTracer(testbed.OnNode(node, gtrace, "-p", job.PIDsOn(node), "-o", filepath.Join(folder, "%h.gtrace")))
		must(t, err)
		t.Cleanup(tracer.Kill)
		tracers = append(tracers, tracer)
	}
	must(t, job.Run())
	for _, tracer := range tracers {
		must(t, tracer.Stop())
	}
	return job, folder
}

func TestPlantedStragglerIsNamedWithItsCauseAndLine(t *testing.T) {
	causes := map[parallel.Kind]string{parallel.GC: "gc", parallel.DataLoader: "dataloader", parallel.Sleep: "host", parallel.Kernel: "slow_kernel"}
	for i, c := range []struct {
		kind  parallel.Kind
		sync  parallel.Sync
		agent bool
	}{
		{parallel.GC, parallel.EachStep, false}, {parallel.GC, parallel.Ahead, false}, {parallel.GC, parallel.Ahead, true},
		{parallel.DataLoader, parallel.MidStep, false}, {parallel.DataLoader, parallel.Ahead, false}, {parallel.DataLoader, parallel.EachStep, true},
		{parallel.Sleep, parallel.MidStep, false}, {parallel.Sleep, parallel.Ahead, true},
		{parallel.Kernel, parallel.MidStep, true}, {parallel.Kernel, parallel.Ahead, true},
	} {
		t.Run(fmt.Sprintf("%s/%s/agent=%t", c.kind, c.sync, c.agent), func(t *testing.T) {
			fault := parallel.Fault{Kind: c.kind, Rank: i % 4}
			// A host that runs ahead holds no one up unless it takes longer than a step, which a busy machine stretches.
			if c.sync == parallel.Ahead && c.kind != parallel.Kernel {
				fault.Delay = 100 * time.Millisecond
			}
			job, folder := tracePlanted(t, parallel.Options{Options: testbed.Options{Steps: 25}, Sync: c.sync, Fault: fault}, c.agent)
			f := analysisOf(t, folder).withoutStretched(t, job, fault).expectFault(t, "straggler", causes[c.kind], fault.Rank)
			if want := map[bool]string{false: "bound", true: "device"}[c.agent]; f.Timing != want || len(f.Blocked.Ranks) != 1 {
				t.Errorf("timing %q, blocked %v", f.Timing, f.Blocked.Ranks)
			}
			want := parallel.SlowKernel
			switch c.kind {
			case parallel.GC:
				want = c.kind.Line()
			case parallel.DataLoader, parallel.Sleep: // the stack is that of the call around it, or after it
				want = ".py:"
			}
			if !strings.Contains(f.Message, want) {
				t.Errorf("%q is not in: %s", want, f.Message)
			}
			t.Log(f.Message, f.Evidence)
		})
	}
}

func TestPlantedMigrationsAreTheStragglersCause(t *testing.T) {
	testbed.RequireRoot(t)
	variables, err := testbed.AgentVariables(gtrace, t.TempDir())
	must(t, err)
	machine, path := rocm.StartMachine(t, rocm.MachineOptions{}), filepath.Join(t.TempDir(), captureFile)
	job := parallel.Start(t, parallel.Options{
		Options: testbed.Options{Env: variables}, Machine: machine, Fault: parallel.Fault{Kind: parallel.Migration, Rank: 2},
	})
	tracer, err := testbed.StartTracer(machine.Gtrace(gtrace, "-p", strconv.Itoa(job.PID), "-o", path))
	must(t, err)
	t.Cleanup(tracer.Kill)
	must(t, job.Run())
	must(t, tracer.Stop())
	analysisOf(t, path).expectFault(t, "straggler", "migration", 2)
}

func TestFindingIsMarkedInPerfettoWhereTheRankWasLate(t *testing.T) {
	folder, path := generate(t, generated.Job{Pause: delays{2: pause}}), filepath.Join(t.TempDir(), "one.pftrace")
	runWell(t, exec.Command(gtrace, "export", folder, "--ranks", "2", "-o", path))
	loaded := traceproc.Open(t, path)
	loaded.CheckClean()
	marks := thoseThat(loaded.Slices(), func(s traceproc.Slice) bool { return s.Track == "finding: straggler" })
	for _, mark := range marks {
		if !strings.HasPrefix(mark.Process, "rank 2") || abs(mark.Dur-int64(pause)) > 1e6 || mark.Args["rests_on"] != "bound" || mark.Args["evidence"] == nil {
			t.Errorf("%+v", mark)
		}
	}
	if len(marks) == 0 {
		t.Error("nothing is marked")
	}
}

func TestPlantedSlowLinkIsNoLateRank(t *testing.T) {
	job, folder := tracePlanted(t, parallel.Options{Fault: parallel.Fault{Kind: parallel.Link, Rank: 3}}, true)
	analysisOf(t, folder).expectFault(t, "slow_link", "", job.Members("tp", 3)...)
}

func TestTwentyHealthyRunsGiveNoFinding(t *testing.T) {
	// The agent leaves its timers off, where an older one's first wake takes most of a run.
	newest, err := testbed.InstallNCCL("2.32.3")
	must(t, err)
	for run := range 20 {
		sync, agent := []parallel.Sync{parallel.EachStep, parallel.MidStep, parallel.Ahead}[run%3], run%2 == 1
		t.Run(fmt.Sprintf("%s/agent=%t", sync, agent), func(t *testing.T) {
			options := parallel.Options{Options: testbed.Options{Steps: 30}, Sync: sync}
			if run >= 6 {
				options.NCCL = newest
			}
			job, folder := tracePlanted(t, options, agent)
			a := analysisOf(t, folder).withoutStretched(t, job, parallel.Fault{})
			if a.expectHealthy(t); len(a.Latecomers) == 0 || a.Step == nil || agent != (a.GPUTime != nil && a.GPUTime.Overlap > 0) {
				t.Errorf("the ranks were not compared:\n%s", a.text(t))
			}
		})
	}
}

func TestStragglerIsNamedAcrossMachinesWhoseClocksDiffer(t *testing.T) {
	for _, agent := range []bool{false, true} {
		options := parallel.Options{
			Options: testbed.Options{RanksPerNode: 2, NamedNodes: true}, Sync: parallel.MidStep, Fault: parallel.Fault{Kind: parallel.Sleep, Rank: 1},
		}
		_, folder := tracePlanted(t, options, agent)
		const ahead = 2e9
		must(t, generated.Skew(filepath.Join(folder, "node1.gtrace"), generated.Clock{Ahead: ahead, PPM: 1000}))
		a := analysisOf(t, folder)
		a.expectFault(t, "straggler", "host", 1)
		if c := a.Clocks[1]; c.Method != map[bool]string{false: "observed", true: "device"}[agent] || abs(c.Offset+ahead) > 20e6 {
			t.Error(a.text(t))
		}
		t.Log(a.text(t))
	}
}

// withoutStretched leaves out a finding of slow kernels on a rank in which none were planted, if the simulator's log
// bears it out: its kernels are sleeps, which a busy machine stretches.
func (a analysis) withoutStretched(t *testing.T, job *parallel.Job, planted parallel.Fault) analysis {
	t.Helper()
	var totals []int64
	for rank := range job.RankPIDs {
		truth, err := job.TruthAfterGate(rank)
		must(t, err)
		totals = append(totals, 0)
		for _, work := range truth.Device {
			if work.Comm == "" {
				totals[rank] += work.End - work.Start
			}
		}
	}
	a.Findings = slices.DeleteFunc(a.Findings, func(f analysisFinding) bool {
		return f.Cause == "slow_kernel" && (planted.Kind != parallel.Kernel || f.Ranks[0] != planted.Rank) && totals[f.Ranks[0]] > slices.Min(totals)*110/100
	})
	return a
}
