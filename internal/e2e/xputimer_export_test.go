//go:build linux

package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
	"github.com/gtrace/gtrace/internal/testbed/xpureader"
)

func timelineRecords(rank xpureader.Rank, track string) []xpureader.Record {
	return slices.DeleteFunc(slices.Clone(rank.Records), func(r xpureader.Record) bool { return r.Track != track })
}

func TestXPUTimerFilesHoldTheTimesThatTheGPUWrote(t *testing.T) {
	t.Parallel()
	job, tr := rocmSetup{job: rocm.Options{ForceProfiling: true}}.attach(t, "-o", "xpu-timer=live")
	must(t, job.Run())
	r := finishROCmTrace(t, job, tr)
	ranks, err := xpureader.Read(tr.path("live"))
	must(t, err)

	var want, got []int64
	for _, p := range r.packets(t) {
		if p.packet.Type == rocm.Kernel {
			want = append(want, int64(p.packet.Duration())/1000)
		}
	}
	for _, record := range timelineRecords(ranks[0], "compute") {
		got = append(got, int64(record.Duration))
	}
	slices.Sort(want)
	slices.Sort(got)
	if len(want) == 0 || !slices.EqualFunc(want, got, func(a, b int64) bool { return max(a-b, b-a) <= 2 }) {
		t.Errorf("kernels took %v µs, and the files say %v", want, got)
	}

	runWell(t, gtraceIn(tr.dir, "export", captureFile, "-o", "xpu-timer=later"))
	if diff := cmp.Diff(folderState(t, tr.path("live")), folderState(t, tr.path("later"))); diff != "" {
		t.Errorf("export differs from the trace:\n%s", diff)
	}
}

func TestXPUTimerFilesJoinTheRanksOfObservedCollectivesAndCountTheRest(t *testing.T) {
	t.Parallel()
	j := traceWithTruth(t, testbed.Options{RanksPerNode: 1})
	result := runWell(t, gtraceIn(j.trace.dir, "export", captureFile, "-o", "xpu-timer=out"))
	wantPhrases(t, result.stderr, "no measured duration", "kernels", "(observed)")
	ranks, err := xpureader.Read(j.trace.path("out"))
	must(t, err)
	if len(ranks) != len(j.ranks) {
		t.Fatalf("%d files for %d ranks", len(ranks), len(j.ranks))
	}
	ranksOf := map[[2]uint64][]int{}
	for i, rank := range ranks {
		observed := j.ranks[i].events.of("collective").where(func(e event) bool { return e.Timing == "observed" })
		records := timelineRecords(rank, "collective")
		if rank.File != fmt.Sprintf("%05d-%05d.timeline", i, len(ranks)) || len(records) != len(observed) || len(timelineRecords(rank, "compute")) > 0 {
			t.Errorf("%s has %d collectives of %d, and %d kernels", rank.File, len(records), len(observed), len(timelineRecords(rank, "compute")))
		}
		for _, record := range records {
			key := [2]uint64{record.Details.Uint(3), record.Details.Uint(8)}
			if slices.Contains(ranksOf[key], i) {
				t.Errorf("rank %d has seq %d twice", i, key[1])
			}
			ranksOf[key] = append(ranksOf[key], i)
		}
	}
	if !slices.ContainsFunc(slices.Collect(maps.Values(ranksOf)), func(r []int) bool { return len(r) == len(ranks) }) {
		t.Errorf("no collective is on all ranks: %v", ranksOf)
	}
}

func TestXPUTimerFolderBelongsToTheSudoUserAndIsNeverMixedOrReachedByAPlantedLink(t *testing.T) {
	t.Parallel()
	testbed.RequireRoot(t)
	capture, err := filepath.Abs("testdata/rank0.gtrace")
	must(t, err)
	dir := t.TempDir()
	command := gtraceIn(dir, "export", capture, "-o", "xpu-timer=out")
	command.Env = append(os.Environ(), fmt.Sprint("SUDO_UID=", nobodyID), fmt.Sprint("SUDO_GID=", nobodyID))
	runWell(t, command)
	for _, name := range append(namesIn(t, filepath.Join(dir, "out")), ".") {
		info, err := os.Stat(filepath.Join(dir, "out", name))
		must(t, err)
		if owner := info.Sys().(*syscall.Stat_t).Uid; owner != nobodyID {
			t.Errorf("%s belongs to %d", name, owner)
		}
	}
	wantRefusal(t, gtraceIn(dir, "export", capture, "-o", "xpu-timer=out"), 1, "timelines already")

	must(t, os.Mkdir(filepath.Join(dir, "private"), 0o700))
	must(t, os.Symlink("private", filepath.Join(dir, "planted")))
	must(t, os.Lchown(filepath.Join(dir, "planted"), nobodyID, nobodyID))
	for _, path := range []string{"planted", "planted/new"} {
		wantRefusal(t, gtraceIn(dir, "export", capture, "-o", "xpu-timer="+path), 1, "symbolic link")
	}
}
