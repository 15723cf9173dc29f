//go:build linux

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/gtrace/gtrace/internal/testbed/pytorch"
)

func TestPyTorchCollectivesEqualTheFlightRecorders(t *testing.T) {
	t.Parallel()
	collectives := pytorch.Script("collectives.py")
	for name, options := range map[string]pytorch.Options{
		"every_operation":    {Script: collectives},
		"split_groups":       {Script: collectives, Arguments: []string{"--eager"}},
		"comm_hook_and_fsdp": {Arguments: []string{"--parallel", "hook", "fsdp"}},
		"non_blocking":       {Env: []string{"TORCH_NCCL_USE_COMM_NONBLOCKING=1"}},
	} {
		t.Run(name, func(t *testing.T) { checkAgainstFlightRecorder(t, tracePyTorch(t, options)) })
	}
}

func checkAgainstFlightRecorder(t *testing.T, r torchRun) {
	r.eachRank(t, "calls_and_sizes", checkRecordedCalls)
	r.eachRank(t, "stacks", checkRecordedStacks)
	r.eachRank(t, "kernels", checkTorchKernels)
	t.Run("groups", func(t *testing.T) { checkRecordedGroups(t, r) })
}

// recordedAndSeen returns a rank's collectives twice: from the Flight Recorder, and as many from gtrace.
func recordedAndSeen(t *testing.T, r torchRun, rank int) ([]pytorch.Collective, []torchEvent) {
	t.Helper()
	recorded, err := r.FlightRecord(rank)
	must(t, err)
	seen := r.eventsOf(t, rank, "collective")
	if len(seen) != len(recorded) {
		t.Fatalf("gtrace saw %d collectives, and the Flight Recorder %d", len(seen), len(recorded))
	}
	return recorded, seen
}

func checkRecordedCalls(t *testing.T, r torchRun, rank int) {
	recorded, seen := recordedAndSeen(t, r, rank)
	var got []pytorch.Collective
	for _, e := range seen {
		if e.Count == nil || e.Bytes == nil || e.Kernel == "" {
			t.Fatalf("a collective lacks its size or its kernel: %+v", e)
		}
		got = append(got, pytorch.Collective{Name: e.Name, DType: e.DType, Count: *e.Count, Bytes: *e.Bytes, Thread: e.Thread})
	}
	if diff := cmp.Diff(recorded, got, cmpopts.IgnoreFields(pytorch.Collective{}, "Group", "Frames")); diff != "" {
		t.Errorf("collectives (-recorded +seen):\n%s", diff)
	}
}

// The Flight Recorder has only the calling thread's frames: on an autograd thread a hook's, or none.
func checkRecordedStacks(t *testing.T, r torchRun, rank int) {
	recorded, seen := recordedAndSeen(t, r, rank)
	for i, e := range seen {
		own := e.frames()
		onAutograd := strings.HasPrefix(recorded[i].Thread, "pt_autograd")
		if e.Borrowed != onAutograd {
			t.Fatalf("%s on %s has stack_borrowed %v: %q", e.Name, e.Thread, e.Borrowed, e.Stack)
		}
		if onAutograd {
			lent := slices.IndexFunc(own, func(f pytorch.Frame) bool { return f.Name == "_engine_run_backward" })
			if want := r.scriptLine(t, "loss.backward()"); lent < 0 || r.scriptCaller(e) != want {
				t.Fatalf("%s does not lead through backward() to %s: %q", e.Name, want, e.Stack)
			}
			own = own[:lent]
		}
		if diff := cmp.Diff(recorded[i].Frames, own, cmpopts.EquateEmpty()); diff != "" {
			t.Fatalf("the stack of collective %d, %s (-recorded +seen):\n%s", i, e.Name, diff)
		}
	}
}

// Sends and receives are left out, since PyTorch may give them a communicator of their own.
func checkRecordedGroups(t *testing.T, r torchRun) {
	commOf, groupOf := map[string]string{}, map[string]string{}
	matches := make([][]string, len(r.RankPIDs))
	for rank := range r.RankPIDs {
		recorded, seen := recordedAndSeen(t, r, rank)
		for i, e := range seen {
			if e.Name == "Send" || e.Name == "Recv" {
				continue
			}
			group := recorded[i].Group
			if commOf[group] == "" && groupOf[e.Comm] == "" {
				commOf[group], groupOf[e.Comm] = e.Comm, group
			}
			if e.Comm == "" || commOf[group] != e.Comm {
				t.Fatalf("rank %d has group %s on communicator %q; so far the groups were on %v", rank, group, e.Comm, commOf)
			}
			if e.Match == "" || slices.Contains(matches[rank], e.Match) {
				t.Fatalf("collective %d of rank %d, %s, has no match of its own: %q", i, rank, e.Name, e.Match)
			}
			matches[rank] = append(matches[rank], e.Match)
		}
		if diff := cmp.Diff(matches[0], matches[rank]); diff != "" {
			t.Errorf("matches (-rank 0 +rank %d):\n%s", rank, diff)
		}
	}
}
