package testbed

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func must[T any](value T, err error) func(t *testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// finished runs a job to its end, and returns each rank's whole truth.
func finished(t *testing.T, options Options) (*Job, []Truth) {
	t.Helper()
	job := Start(t, options)
	check(t, job.Run())
	check(t, job.Quit())
	return job, truths(t, job)
}

func truths(t *testing.T, job *Job) []Truth {
	t.Helper()
	var all []Truth
	for rank := range job.Options.Ranks {
		all = append(all, must(job.Truth(rank))(t))
	}
	return all
}

func procFile(t *testing.T, pid int, name string) string {
	t.Helper()
	return string(must(os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name)))(t))
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func TestRanksAreQuietAtTheGateAndWhenDone(t *testing.T) {
	job := Start(t, Options{Warmup: 1, Steps: 2})
	assertQuiet := func(when string) {
		before := truths(t, job)
		time.Sleep(50 * time.Millisecond) // several of the watchdog's periods
		if diff := cmp.Diff(before, truths(t, job)); diff != "" {
			t.Errorf("the job went on %s:\n%s", when, diff)
		}
	}
	assertQuiet("at the gate")
	check(t, job.Run())
	assertQuiet("when done")
	check(t, job.Quit())

	var steps []int
	for _, call := range must(job.TruthAfterGate(1))(t).Calls {
		steps = append(steps, call.Step)
	}
	slices.Sort(steps)
	if steps = slices.Compact(steps); !slices.Equal(steps, []int{1, 2}) {
		t.Errorf("steps after the gate = %v, want [1 2]", steps)
	}
}

func TestStopEndsAllRanksAfterTheSameStep(t *testing.T) {
	job := Start(t, Options{Steps: UntilStopped, NoGate: true, Late: map[int]time.Duration{1: 5 * time.Millisecond}})
	check(t, job.Stop())
	check(t, job.Done())
	check(t, job.Quit())
	ranks := truths(t, job)
	if a, b := len(ranks[0].Of(KindCollective)), len(ranks[1].Of(KindCollective)); a != b || a == 0 {
		t.Errorf("the ranks made %d and %d collectives", a, b)
	}
}

func TestRankProcessesFollowTheOptions(t *testing.T) {
	for _, plain := range []bool{true, false} {
		job := Start(t, Options{Workload: CUDA, NoRankEnv: !plain, Seccomp: !plain, LoadAfterGate: !plain})
		pid := job.RankPIDs[1]
		got := map[string]bool{
			"has RANK":       strings.Contains(procFile(t, pid, "environ"), "\x00RANK=1\x00"),
			"has the driver": strings.Contains(procFile(t, pid, "maps"), "libcuda.so.1"),
			"has no filter":  seccompFilters(t, pid) == seccompFilters(t, job.PID),
		}
		for property, holds := range got {
			if holds != plain {
				t.Errorf("with plain options = %v: %s = %v", plain, property, holds)
			}
		}
		if !strings.Contains(procFile(t, pid, "status"), fmt.Sprintf("PPid:\t%d\n", job.PID)) {
			t.Errorf("rank pid %d is no child of launcher %d", pid, job.PID)
		}
		check(t, job.Run())
		if strings.Contains(procFile(t, pid, "maps"), "libnccl") {
			t.Error("the CUDA workload loaded NCCL")
		}
		check(t, job.Quit())
	}
}

func seccompFilters(t *testing.T, pid int) string {
	_, rest, _ := strings.Cut(procFile(t, pid, "status"), "Seccomp:")
	modeAndCount, _, _ := strings.Cut(rest, "Spec")
	return modeAndCount
}

func TestPIDsAreOursWhenTheJobHasItsOwnNamespace(t *testing.T) {
	RequireRoot(t)
	job := Start(t, Options{Prefix: []string{"unshare", "--pid", "--mount", "--fork", "--mount-proc"}})
	if want := fmt.Sprintf("NSpid:\t%d\t1\n", job.PID); !strings.Contains(procFile(t, job.PID, "status"), want) {
		t.Errorf("the launcher's status lacks %q", want)
	}
	check(t, job.Run())
	check(t, job.Quit())
}

func TestStrippedCopyRunsAfterItIsDeleted(t *testing.T) {
	stripped := must(must(InstallNCCL(DefaultNCCL))(t).Stripped())(t)
	copied := must(stripped.CopyTo(filepath.Join(t.TempDir(), "with space", "libnccl.so.2")))(t)
	job := Start(t, Options{RankNCCL: map[int]NCCL{1: copied}})
	check(t, os.Remove(copied.Path))
	if !strings.Contains(procFile(t, job.RankPIDs[1], "maps"), copied.Path+" (deleted)") {
		t.Error("rank 1 has not mapped the copy")
	}
	check(t, job.Run())
	assertCollectivesWaitForAll(t, truths(t, job))
}

func TestRanksOfEachVersionFormTheirOwnCommunicator(t *testing.T) {
	EachNCCL(t, func(t *testing.T, nccl NCCL) {
		_, ranks := finished(t, Options{Ranks: 4, Steps: 1, RankNCCL: map[int]NCCL{1: nccl, 3: nccl}})
		want := "world@" + nccl.Version + " as 1 of 2"
		if nccl.Version == DefaultNCCL {
			want = "world as 3 of 4"
		}
		joined := ranks[3].Of(KindCommInit)[0]
		if got := fmt.Sprintf("%s as %d of %d", joined.Comm, joined.Rank, joined.NRanks); got != want {
			t.Errorf("rank 3 joined %s, want %s", got, want)
		}
		assertCollectivesWaitForAll(t, ranks)
	})
}

func TestFailureShowsTheJobsOutput(t *testing.T) {
	job := must(Launch(Options{Workload: CUDA, Env: []string{"JOB_WORKLOAD=nonsense"}}))(t)
	defer job.Close()
	if err := job.Ready(); err == nil || !strings.Contains(err.Error(), "unknown workload: nonsense") {
		t.Errorf("Ready() = %v, want the rank's message", err)
	}
}

func TestRanksDieWhenTheTestGoesAway(t *testing.T) {
	job := Start(t, Options{Workload: CUDA})
	check(t, job.launcher.input.Close()) // as the kernel does when this process dies
	eventually(t, "the job has gone", func() bool {
		launcher, ranks, err := job.find()
		return err == nil && launcher == 0 && slices.Max(ranks) == 0
	})
}
