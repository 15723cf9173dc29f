//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/parallel"
)

func rank2(kind parallel.Kind) parallel.Fault { return parallel.Fault{Kind: kind, Rank: 2} }

var allBut2 = []int{0, 1, 3}

func TestHangBlamesTheRankThatNeverArrivedAndNotThoseItBlocks(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]parallel.Options{
		"listed, hosts ahead":      {RAS: true, Sync: parallel.Ahead},
		"scanned, victims behind":  {Sync: parallel.MidStep},
		"one communicator of four": {TP: 4, Options: testbed.Options{DebugLog: true}},
	} {
		t.Run(name, func(t *testing.T) {
			options.Fault = rank2(parallel.NeverArrives)
			job := stuckJob(t, options)
			r := hangOf(t, job.PID)
			f := r.only(t, "hang", "never_arrived", []int{2}, allBut2)
			wantPhrases(t, f.Message, "is in read under "+parallel.NeverArrives.Line())
			r.wantCountsOfTheLog(t, job, true)
			if options.TP != 4 {
				return
			}
			issued, err := job.Issued(2)
			must(t, err)
			n := issued["tp"]["AllReduce"]
			wantPhrases(t, f.Message, fmt.Sprintf("3 of 4 ranks issued AllReduce %d on this communicator; rank 2 stopped at %d, and", n, n-1))
			log, err := job.DebugLog(2)
			must(t, err)
			if f.Comm != log.Hashes["tp0"] || len(r.Stacks) != 2 || !slices.Equal(r.Stacks[1].Ranks, allBut2) || !r.Stacks[1].Waiting {
				t.Errorf("want communicator %v, and one waiting stack for the three others:\n%s", log.Hashes, r.printed)
			}
			page := run(t, exec.Command(gtrace, "hang", "-d", shortWatch, "-p", strconv.Itoa(job.PID))).stdout
			wantPhrases(t, strings.Join(strings.Fields(page), " "), "The job is stuck", f.Message, f.Comm, "Ranks 0-1, 3: waiting for the GPU")
		})
	}
}

func TestHangNamesTheRankThatIssuedAnotherCollective(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]parallel.Options{
		"listed, hosts ahead": {RAS: true, Sync: parallel.Ahead},
		"scanned":             {Sync: parallel.MidStep},
	} {
		t.Run(name, func(t *testing.T) {
			options.Fault = rank2(parallel.Mismatch)
			job := stuckJob(t, options)
			r := hangOf(t, job.PID)
			wantPhrases(t, r.only(t, "mismatch", "different_collectives", []int{2}, allBut2).Message, "rank 2 issued AllGather 0", "rank 3 issued AllReduce")
			r.wantCountsOfTheLog(t, job, true)
		})
	}
}

func TestHangBlamesNoRankWhenAllIssuedAndNoneFinished(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]parallel.Options{
		"listed, hosts ahead":    {RAS: true, Sync: parallel.Ahead},
		"scanned, on a network":  {Options: testbed.Options{RanksPerNode: 2}},
		"scanned, others behind": {Sync: parallel.MidStep},
	} {
		t.Run(name, func(t *testing.T) {
			options.Fault = rank2(parallel.NeverFinishes)
			job := stuckJob(t, options)
			r := hangOf(t, job.PID)
			want := "all 4 ranks issued the same"
			if options.Sync == parallel.MidStep {
				// They wait in their own collective, and so never issue what the others wait for.
				want = "ranks 2-3 are waiting for the GPU"
			}
			wantPhrases(t, r.only(t, "hang", "none_finished", nil, []int{0, 1, 2, 3}).Message, want)
			r.wantCountsOfTheLog(t, job, true)
		})
	}
}

// The older release has neither sequence numbers nor a table of ranks.
func TestHangTellsTheDeadFromTheAbsent(t *testing.T) {
	t.Parallel()
	testbed.RequireRoot(t)
	for _, version := range []string{testbed.DefaultNCCL, "2.22.3"} {
		t.Run(version, func(t *testing.T) {
			nccl, err := testbed.InstallNCCL(version)
			must(t, err)
			options := parallel.Options{Options: testbed.Options{NCCL: nccl}, Fault: rank2(parallel.NeverArrives), RAS: true}
			job := stuckJob(t, options)
			r := hangOf(t, job.PID)
			f := r.only(t, "hang", "never_arrived", []int{2}, allBut2)
			r.wantCountsOfTheLog(t, job, nccl.AtLeast(26))
			if inferred := !nccl.AtLeast(26); strings.Contains(f.Message, "inferred") != inferred || r.hasNote("snapshot_no_sequence") != inferred {
				t.Errorf("inferred should be %t:\n%s", inferred, r.printed)
			}

			// Rank 2 lives, and is only left out.
			r = hangOf(t, job.RankPIDs[0], "-p", strconv.Itoa(job.RankPIDs[1]), "-p", strconv.Itoa(job.RankPIDs[3]))
			wantPhrases(t, r.only(t, "hang", "not_captured", nil, allBut2).Message, "rank 2 was not captured")
			must(t, job.Kill())

			options.Fault.Kind, options.RAS = parallel.Dies, false
			job = stuckJob(t, options)
			wantPhrases(t, hangOf(t, job.PID).only(t, "hang", "died", []int{2}, allBut2).Message, "rank 2 died", fmt.Sprint("pid ", job.RankPIDs[2]))
		})
	}
}

func TestHangInfersFromThreadsInAStrippedBuildOfEveryNCCL(t *testing.T) {
	t.Parallel()
	testbed.EachNCCL(t, func(t *testing.T, nccl testbed.NCCL) {
		stripped, err := nccl.Stripped()
		must(t, err)
		job := stuckJob(t, parallel.Options{Options: testbed.Options{NCCL: stripped}, Fault: rank2(parallel.NeverArrives)})
		r := hangOf(t, job.PID)
		wantPhrases(t, r.only(t, "hang", "never_arrived", []int{2}, allBut2).Message, "inferred", parallel.NeverArrives.Line())
		comms, note := 4, "snapshot_stripped"
		if !nccl.AtLeast(21) {
			comms, note = 0, "snapshot_no_communicators"
		}
		if len(r.Communicators) != comms || !r.hasNote(note) || strings.Contains(r.printed, `"issued`) {
			t.Errorf("want %d communicators with no counts, and the note %s:\n%s", comms, note, r.printed)
		}
	})
}

func TestHangFindsNothingInAHealthyJob(t *testing.T) {
	t.Parallel()
	testbed.RequireRoot(t)
	nccl, err := testbed.InstallNCCL(testbed.DefaultNCCL)
	must(t, err)
	stripped, err := nccl.Stripped()
	must(t, err)
	for name, options := range map[string]parallel.Options{
		"hosts ahead": {RAS: true, Sync: parallel.Ahead},
		"stripped":    {Options: testbed.Options{NCCL: stripped}},
		"long steps":  {Fault: parallel.Fault{Kind: parallel.Sleep, Rank: 2, Delay: 1500 * time.Millisecond}},
	} {
		t.Run(name, func(t *testing.T) {
			options.Steps = testbed.UntilStopped
			job := parallel.Start(t, options)
			if r := hangOf(t, job.PID); r.Verdict != "idle" || r.Processes != 4 {
				t.Errorf("at the gate:\n%s", r.printed)
			}
			must(t, job.Go())
			if r := hangOf(t, job.PID, "-d", "1m"); r.Verdict != "running" || len(r.Findings) > 0 || r.Watched >= int64(time.Minute) {
				t.Error(r.printed)
			}
		})
	}
}

func TestHangBlamesARankThatASignalStopped(t *testing.T) {
	t.Parallel()
	testbed.RequireRoot(t)
	job := parallel.Start(t, parallel.Options{Options: testbed.Options{Steps: testbed.UntilStopped}})
	must(t, syscall.Kill(job.RankPIDs[2], syscall.SIGSTOP))
	must(t, job.Go())
	var r hangReport
	for deadline := time.Now().Add(time.Minute); len(r.Findings) == 0 || len(r.Findings[0].Blocked.Ranks) < 3; {
		if r = hangOf(t, job.PID); time.Now().After(deadline) {
			break
		}
	}
	wantPhrases(t, r.only(t, "hang", "never_arrived", []int{2}, allBut2).Message, "stopped by a signal")
}

func TestHangSkipsCommunicatorsThatWereFreedOnEveryNCCL(t *testing.T) {
	t.Parallel()
	testbed.RequireRoot(t)
	testbed.EachNCCL(t, func(t *testing.T, nccl testbed.NCCL) {
		// The allocator then keeps what is freed.
		keep := []string{"MALLOC_MMAP_MAX_=0", "MALLOC_TRIM_THRESHOLD_=1000000000"}
		job := testbed.Start(t, testbed.Options{Workload: testbed.Coverage, NCCL: nccl, Steps: 1, Env: keep})
		must(t, job.Run())
		truth, err := job.Truth(0)
		must(t, err)
		freed := len(truth.Of(testbed.KindCommDestroy))
		alive := len(truth.Of(testbed.KindCommInit)) + len(truth.Of(testbed.KindCommSplit)) - freed
		if r := hangOf(t, job.RankPIDs[0]); freed == 0 || len(r.Communicators) != alive {
			t.Errorf("the rank has %d communicators, and has freed %d:\n%s", alive, freed, r.printed)
		}
	})
}

func TestHangDoesNotTakeAForkedWorkerForItsRank(t *testing.T) {
	t.Parallel()
	when := filepath.Join(t.TempDir(), "fork")
	job := stuckJob(t, parallel.Options{Fault: rank2(parallel.NeverArrives), Options: testbed.Options{
		Env: []string{"PYTHONPATH=" + testbed.Testdata("hang") + ":" + testbed.Testdata("python"), "PYTHONDONTWRITEBYTECODE=1", "FORK_WHEN=" + when},
	}})
	must(t, os.WriteFile(when, nil, 0o644))
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if workers, _ := filepath.Glob(when + ".*"); len(workers) == 4 {
			break
		} else if time.Now().After(deadline) {
			t.Fatal("the ranks did not fork")
		}
	}
	if r := hangOf(t, job.PID); r.Processes != 4 {
		t.Error(r.printed)
	}
	// A worker alone, as one that has outlived its rank, has no parent to be compared with.
	worker, err := os.ReadFile(when + ".2")
	must(t, err)
	if r := run(t, exec.Command(gtrace, "hang", "-p", string(worker))); r.status != 1 || !strings.Contains(r.stderr, "none of these processes") {
		t.Error(r)
	}
}

var memoryLines = regexp.MustCompile(`(?m)^(Rss|Anonymous|Swap|VmPTE|VmSize):.*$`)

func memoryOf(t *testing.T, pids ...int) (lines []string) {
	t.Helper()
	for _, pid := range pids {
		for _, file := range []string{"smaps_rollup", "status"} {
			content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
			must(t, err)
			lines = append(lines, memoryLines.FindAllString(string(content), -1)...)
		}
	}
	return lines
}

func TestHangLeavesTheJobsMemoryUseUnchanged(t *testing.T) {
	t.Parallel()
	job := stuckJob(t, parallel.Options{Fault: rank2(parallel.NeverArrives)})
	before := memoryOf(t, job.RankPIDs...)
	hangOf(t, job.PID).only(t, "hang", "never_arrived", []int{2}, allBut2)
	if after := memoryOf(t, job.RankPIDs...); len(before) != 5*4 || !slices.Equal(before, after) {
		t.Errorf("before:\n%s\nafter:\n%s", strings.Join(before, "\n"), strings.Join(after, "\n"))
	}
}

func TestReportJudgesTheSnapshotsOfTwoHosts(t *testing.T) {
	t.Parallel()
	job := stuckJob(t, parallel.Options{
		Options: testbed.Options{RanksPerNode: 2, NamedNodes: true}, Sync: parallel.Ahead, Fault: rank2(parallel.NeverArrives),
	})
	dir := t.TempDir()
	for _, node := range []int{1, 0} {
		hangReportOf(t, testbed.OnNode(node, gtrace, "hang", "--json", "-d", shortWatch, "-p", job.PIDsOn(node), "-o", filepath.Join(dir, "%h.gtrace")))
	}
	r := hangReportOf(t, exec.Command(gtrace, "report", "--json", dir))
	wantPhrases(t, r.only(t, "hang", "never_arrived", []int{2}, allBut2).Message, parallel.NeverArrives.Line())

	r = hangReportOf(t, exec.Command(gtrace, "report", "--json", filepath.Join(dir, "node0.gtrace")))
	wantPhrases(t, r.only(t, "hang", "not_captured", nil, []int{0, 1}).Message, "ranks 2-3 were not captured")

	states := parseEvents(t, []byte(run(t, exec.Command(gtrace, "export", dir, "-o", "jsonl=-")).stdout)).of("state")
	comms := states.where(func(e event) bool {
		return e.Name == "communicator" && e.Host == "node1" && e.Comm != "" && e.WorldRank != nil
	})
	if len(comms) != 4 {
		t.Errorf("node1 has %d communicators among %+v", len(comms), states)
	}
}
