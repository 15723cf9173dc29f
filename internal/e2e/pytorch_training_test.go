//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed/pytorch"
)

const torchProfile = "trace.pb.gz"

func TestPyTorchTrainingIsTracedThroughTorchrun(t *testing.T) {
	t.Parallel()
	// A step takes the GPU about 400 ms, far longer than even a busy host needs to launch it.
	r := tracePyTorch(t, pytorch.Options{KernelTime: 8 * time.Millisecond}, "-o", torchProfile)
	checkAgainstFlightRecorder(t, r)
	r.eachRank(t, "products", checkTorchProducts)
	r.eachRank(t, "collection", checkTorchCollection)
	t.Run("ranks", func(t *testing.T) { checkTorchRanks(t, r) })
	t.Run("longest_wait", func(t *testing.T) { checkItemWaitsLongest(t, r) })
	t.Run("loss", func(t *testing.T) {
		for _, e := range r.events {
			if e.Kind == "lost" && slices.Contains(r.RankPIDs, e.PID) {
				t.Errorf("process %d: %s", e.PID, e.Message)
			}
		}
	})
}

// torchrun and the data workers map libnccl too, and the workers inherit RANK.
func checkTorchRanks(t *testing.T, r torchRun) {
	others := map[int]bool{}
	for _, e := range r.events {
		switch rank := slices.Index(r.RankPIDs, e.PID); {
		case rank < 0 && e.WorldRank != nil:
			t.Errorf("process %d is no rank, but its %s has world_rank %d", e.PID, e.Kind, *e.WorldRank)
		case rank < 0:
			others[e.PID] = true
		case e.WorldRank == nil || *e.WorldRank != rank:
			t.Fatalf("an event of rank %d lacks that world_rank: %+v", rank, e)
		}
	}
	if !others[r.PID] || len(others) < 1+len(r.RankPIDs) {
		t.Errorf("besides the ranks gtrace saw %v, want torchrun (%d) and a worker for each rank", others, r.PID)
	}
	if want := fmt.Sprintf("Traced %d ranks", len(r.RankPIDs)); !strings.Contains(r.trace.Stdout(), want) {
		t.Errorf("the summary lacks %q:\n%s", want, r.trace.Stdout())
	}
}

func checkItemWaitsLongest(t *testing.T, r torchRun) {
	item := r.scriptLine(t, "loss.item()")
	// -show keeps only the script's frames, so each wait is charged to its innermost line there.
	top := goToolPprof(t, "-top", "-lines", "-sample_index=host_wait", `-show=train\.py`, r.trace.path(torchProfile))
	_, rows, _ := strings.Cut(top, "cum%\n")
	if first, _, _ := strings.Cut(rows, "\n"); !strings.HasSuffix(first, "train_step "+item) {
		t.Errorf("the first row is not %s:\n%s", item, top)
	}
	if place := item[strings.LastIndexByte(item, '/'):]; !strings.Contains(r.trace.Stdout(), place+" ") {
		t.Errorf("the summary does not name %s:\n%s", place, r.trace.Stdout())
	}
}

// The script ends with a full collection, and prints its result.
func checkTorchCollection(t *testing.T, r torchRun, rank int) {
	collections := r.eventsOf(t, rank, "gc")
	line := r.scriptLine(t, "gc.collect()")
	i := slices.IndexFunc(collections, func(e torchEvent) bool {
		return r.scriptCaller(e) == line && e.Generation != nil && *e.Generation == 2
	})
	if i < 0 {
		t.Fatalf("no full collection comes from gc.collect(): %+v", collections)
	}
	full := collections[i]
	if full.Collected == nil || full.Uncollectable == nil || full.HostDuration == nil {
		t.Fatalf("the collection lacks its counts or its duration: %+v", full)
	}
	if said := fmt.Sprintf("\n%d collected %d\n", full.PID, *full.Collected+*full.Uncollectable); !strings.Contains(r.Output(), said) {
		t.Errorf("the job did not print %q:\n%s", said, r.Output())
	}
}
