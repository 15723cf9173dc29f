package testbed

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func hasCollectives(work DeviceWork) bool { return work.HasCollectives }

// assertCollectivesWaitForAll checks that no rank ended a collective before another began it.
func assertCollectivesWaitForAll(t *testing.T, ranks []Truth) {
	t.Helper()
	kernels := map[string][][]DeviceWork{} // by communicator, and then by rank
	for _, truth := range ranks {
		own := map[string][]DeviceWork{}
		for _, work := range filter(truth.Device, hasCollectives) {
			own[work.Comm] = append(own[work.Comm], work)
		}
		for comm, list := range own {
			kernels[comm] = append(kernels[comm], list)
		}
	}
	if len(kernels) == 0 {
		t.Fatal("no collective ran")
	}
	for comm, members := range kernels {
		if len(members) < 2 {
			t.Fatalf("%s has kernels on one rank only", comm)
		}
		for _, a := range members {
			for _, b := range members {
				if !slices.EqualFunc(a, b, func(x, y DeviceWork) bool { return x.End >= y.Start }) {
					t.Fatalf("on %s, a kernel ended before a peer's began, or has no peer", comm)
				}
			}
		}
	}
}

func TestEveryOperationCompletes(t *testing.T) {
	EachNCCL(t, func(t *testing.T, nccl NCCL) {
		job := Start(t, Options{Workload: Coverage, NCCL: nccl, Ranks: 4, Warmup: 1, Steps: 2, DebugLog: true})
		check(t, job.Run())
		ranks := truths(t, job)
		assertCollectivesWaitForAll(t, ranks)

		want := []string{"ncclAllGather", "ncclAllReduce", "ncclBcast", "ncclBroadcast", "ncclCommDestroy",
			"ncclCommInitRank", "ncclRecv", "ncclReduce", "ncclReduceScatter", "ncclSend"}
		for minor, added := range map[int][]string{
			22: {"ncclCommSplit", "pncclAllReduce"},
			29: {"ncclAlltoAll", "ncclGather", "ncclScatter"},
			32: {"ncclAllReduceConfig"},
		} {
			if nccl.AtLeast(minor) {
				want = append(want, added...)
			}
		}
		slices.Sort(want)
		made := must(job.TruthAfterGate(3))(t).Of(KindCollective, KindCommInit, KindCommSplit, KindCommDestroy)
		if diff := cmp.Diff(want, apisOf(made)); diff != "" {
			t.Errorf("calls after the gate (-want +got):\n%s", diff)
		}
		if nccl.AtLeast(26) {
			assertSequencesAreNCCLs(t, job, 3)
			assertDebugLogAgrees(t, job)
		}
		check(t, job.Quit())
	})
}

func apisOf(calls []Call) []string {
	var apis []string
	for _, call := range calls {
		apis = append(apis, call.API)
	}
	slices.Sort(apis)
	return slices.Compact(apis)
}

// assertSequencesAreNCCLs compares the job's counts with those in the live world communicator.
func assertSequencesAreNCCLs(t *testing.T, job *Job, rank int) {
	t.Helper()
	operations := []string{"Broadcast", "Reduce", "AllGather", "ReduceScatter", "AllReduce"} // ncclFunc_t
	var logged, kept [5]uint64
	var handle uint64
	for _, call := range must(job.Truth(rank))(t).Of(KindCollective) {
		if call.Comm == "world" && call.Seq != nil {
			i := slices.Index(operations, call.Name)
			logged[i] = max(logged[i], *call.Seq+1)
			handle = call.CommHandle
		}
	}

	layout := must(os.ReadFile(filepath.Join(must(job.Options.NCCL.describe())(t), layoutFile)))(t)
	_, line, _ := strings.Cut(string(layout), "\nncclComm.seqNumber ")
	var bit uint64
	must(fmt.Sscan(line, &bit))(t)
	memory := must(os.Open(fmt.Sprintf("/proc/%d/mem", job.RankPIDs[rank])))(t)
	defer memory.Close()
	must(memory.Seek(int64(handle+bit/8), 0))(t)
	check(t, binary.Read(memory, binary.LittleEndian, &kept))
	if logged != kept {
		t.Errorf("the job counted %v of %v, and NCCL %v", logged, operations, kept)
	}
}

func assertDebugLogAgrees(t *testing.T, job *Job) {
	t.Helper()
	first, last := must(job.DebugLog(0))(t), must(job.DebugLog(job.Options.Ranks-1))(t)
	for _, comm := range []string{"world", "second", "late"} {
		if hash := first.Hashes[comm]; len(hash) != 16 || hash != last.Hashes[comm] {
			t.Errorf("the ranks' hashes of %s are %q and %q", comm, hash, last.Hashes[comm])
		}
	}
	var want, got []string
	for _, call := range must(job.Truth(0))(t).Of(KindCollective) {
		if call.Seq != nil && call.Rank == 0 {
			want = append(want, fmt.Sprintf("%s %s #%d: %d bytes", call.Comm, call.Name, *call.Seq, call.Bytes))
		}
	}
	for _, choice := range first.Choices {
		got = append(got, fmt.Sprintf("%s %s #%d: %d bytes", choice.Comm, choice.Name, choice.Seq, choice.Bytes))
	}
	slices.Sort(want)
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("planned collectives (-job +NCCL):\n%s", diff)
	}
}

func TestNonBlockingCommunicatorsComplete(t *testing.T) {
	EachNCCL(t, func(t *testing.T, nccl NCCL) {
		const inProgress = 7
		_, ranks := finished(t, Options{Workload: Coverage, NCCL: nccl, NonBlocking: true})
		assertCollectivesWaitForAll(t, ranks)
		if !slices.ContainsFunc(ranks[0].Calls, func(call Call) bool { return call.Result == inProgress }) {
			t.Error("no call returned ncclInProgress")
		}
	})
}

func TestOthersWaitForALateRank(t *testing.T) {
	const delay, runTime = 60 * time.Millisecond, 5 * time.Millisecond
	_, ranks := finished(t, Options{Ranks: 3, CollectiveTime: runTime, Late: map[int]time.Duration{2: delay}})
	assertCollectivesWaitForAll(t, ranks)
	late := filter(ranks[2].Device, hasCollectives)
	var waited time.Duration
	for i, early := range filter(ranks[0].Device, hasCollectives) {
		waited = max(waited, time.Duration(late[i].Start-early.Start))
		if ran := time.Duration(early.End - late[i].Start); ran < runTime {
			t.Errorf("collective %d ended %v after the late rank arrived, want at least %v", i, ran, runTime)
		}
	}
	if waited < delay/2 {
		t.Errorf("rank 0 waited at most %v for a rank that is %v late", waited, delay)
	}
}

func TestAStuckRankHangsTheOthers(t *testing.T) {
	const stuckStep = 3
	job := Start(t, Options{Stuck: map[int]int{1: stuckStep}})
	check(t, job.Go())
	hangs := func() bool {
		waits := must(job.Truth(0))(t).Of(KindWait)
		last := waits[len(waits)-1]
		return last.Step == stuckStep && last.After == 0
	}
	eventually(t, "rank 0 waits in the stuck step", hangs)
	time.Sleep(100 * time.Millisecond) // three steps' time
	check(t, job.Kill())
	if !hangs() {
		t.Error("rank 0's wait returned")
	}
	for rank, truth := range truths(t, job) {
		kernels := filter(truth.Device, hasCollectives)
		if step := kernels[len(kernels)-1].Step; step != stuckStep-1 {
			t.Errorf("rank %d last finished a collective in step %d, want %d", rank, step, stuckStep-1)
		}
	}
}

func TestKernelsExchangeSlicesWithTheProxy(t *testing.T) {
	EachNCCL(t, func(t *testing.T, nccl NCCL) {
		options := Options{Workload: Coverage, NCCL: nccl, Ranks: 3, RanksPerNode: 2, Warmup: 1, Steps: 2,
			Graphs: nccl.AtLeast(26)}
		if !nccl.AtLeast(22) {
			if _, err := Launch(options); err == nil {
				t.Error("fake nodes were accepted on a version that the simulator has no network for")
			}
			return
		}
		_, ranks := finished(t, options)
		assertCollectivesWaitForAll(t, ranks)
		for _, work := range ranks[2].Device { // alone on its node
			if work.Comm == "world" && work.NetworkSlices == 0 {
				t.Fatalf("%s in step %d used no network", work.Name, work.Step)
			}
		}
	})
}

func TestCapturedCollectivesRunOnlyWhenReplayed(t *testing.T) {
	EachNCCL(t, func(t *testing.T, nccl NCCL) {
		job := Start(t, Options{Workload: Coverage, NCCL: nccl, Graphs: true})
		check(t, job.Run())
		ranks := truths(t, job)
		assertCollectivesWaitForAll(t, ranks)
		captured := filter(ranks[0].Of(KindCollective), func(call Call) bool { return call.Captured })
		replayed := filter(ranks[0].Device, func(work DeviceWork) bool { return work.Replayed && work.HasCollectives })
		if launches := len(ranks[0].Of(KindGraphLaunch)); len(captured) != 4 || len(replayed) != 2*launches {
			t.Errorf("%d captured calls ran as %d kernels in %d launches", len(captured), len(replayed), launches)
		}
		if nccl.AtLeast(26) {
			assertSequencesAreNCCLs(t, job, 0)
		}
		check(t, job.Quit())
	})
}

// The kernel refuses uprobes on writable pages, so the patch must stay clear of NCCL's own code.
func TestRedirectLeavesNCCLsCodeProbeable(t *testing.T) {
	EachNCCL(t, func(t *testing.T, nccl NCCL) {
		const page = 4096
		symbols := must(must(elf.Open(nccl.Path))(t).Symbols())(t)
		first, end := ^uint64(0), uint64(0)
		for _, symbol := range symbols {
			if symbol.Size > 0 && runtimeFunction.MatchString(symbol.Name) && elf.ST_TYPE(symbol.Info) == elf.STT_FUNC {
				first, end = min(first, symbol.Value&^(page-1)), max(end, (symbol.Value+symbol.Size)|(page-1))
			}
		}
		for _, symbol := range symbols {
			if strings.Contains(symbol.Name, "nccl") && first <= symbol.Value && symbol.Value <= end {
				t.Errorf("%s is on a patched page", symbol.Name)
			}
		}
	})
}
