//go:build linux

package parallel

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestHealthyJobOnNamedNodes(t *testing.T) {
	testbed.RequireRoot(t)
	job := Start(t, Options{Options: testbed.Options{Steps: 5, RanksPerNode: 2, NamedNodes: true}, RAS: true, Ranges: true})
	for want, command := range map[string]*exec.Cmd{
		"node0": testbed.OnNode(0, "hostname"),
		"node1": exec.Command("nsenter", "--uts", "--target", fmt.Sprint(job.RankPIDs[3]), "hostname"),
	} {
		if got, err := command.Output(); err != nil || strings.TrimSpace(string(got)) != want {
			t.Errorf("%s: %q, %v; want %s", command, got, err, want)
		}
	}
	check(t, job.Run())
	for rank := range 4 {
		issued, err := job.Issued(rank)
		check(t, err)
		if issued["tp"]["AllReduce"] != 7*6 || issued["dp"]["AllReduce"] != 7*3 {
			t.Errorf("rank %d issued %v in 7 steps", rank, issued)
		}
	}
	check(t, job.Quit())
}

// A busy machine only makes steps longer, so these are lower bounds, on a rank that shares no
// communicator with the one at fault.
func TestSlowFaultsHoldUpEveryRank(t *testing.T) {
	for kind, delay := range map[Kind]time.Duration{GC: 100, DataLoader: 200, Sleep: 200, Kernel: 200, Link: 40} {
		t.Run(string(kind), func(t *testing.T) {
			delay *= time.Millisecond
			job := Start(t, Options{Options: testbed.Options{Steps: 1}, Fault: Fault{Kind: kind, Rank: 2, Delay: delay}})
			check(t, job.Run())
			truth, err := job.TruthAfterGate(1)
			check(t, err)
			least := cmp.Or(map[Kind]time.Duration{GC: 3 * delay / 4, Link: 6 * delay}[kind], delay)
			if took := time.Duration(truth.Calls[len(truth.Calls)-1].After - truth.Calls[0].Before); took < least*3/4 {
				t.Errorf("with the fault at %s, a step took %v", kind.Line(), took)
			}
		})
	}
}

func TestStuckJobs(t *testing.T) {
	const before = 4 * 6 // tp all-reduces before the fault's step
	for _, c := range []struct {
		kind         Kind
		sync         Sync
		faulty, peer int // tp all-reduces issued
	}{
		{NeverArrives, Ahead, before, before + (StepsAhead+1)*6},
		{Mismatch, EachStep, before + 5, before + 6},
		{NeverFinishes, MidStep, before + 3, before + 3},
		{Dies, EachStep, before, before + 6},
	} {
		t.Run(string(c.kind), func(t *testing.T) {
			job := Start(t, Options{Sync: c.sync, Fault: Fault{Kind: c.kind, Rank: 2}})
			check(t, job.Go())
			check(t, job.Stuck())
			for rank, want := range map[int]int{2: c.faulty, 3: c.peer} {
				issued, err := job.Issued(rank)
				check(t, err)
				if issued["tp"]["AllReduce"] != want {
					t.Errorf("with the fault at %s, rank %d issued %v; want %d on tp", c.kind.Line(), rank, issued, want)
				}
			}
			for rank, pid := range job.RankPIDs {
				if _, err := os.Stat(fmt.Sprint("/proc/", pid)); (err != nil) != (c.kind == Dies && rank == 2) {
					t.Errorf("rank %d: %v", rank, err)
				}
			}
			if got := job.Members("dp", 2); !slices.Equal(got, []int{0, 2}) {
				t.Errorf("rank 2's dp has %v", got)
			}
		})
	}
}
