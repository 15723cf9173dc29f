//go:build linux

package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
)

// expectCommunicator checks all that an event says of its communicator but the hash.
func expectCommunicator(t *testing.T, j tracedJob, s seenCall, build ncclBuild) {
	t.Helper()
	e, call := s.event, s.call
	name := ""
	if strings.HasPrefix(call.Comm, "world") {
		name = map[testbed.Workload]string{testbed.Coverage: "everyone", testbed.Train: "data_parallel"}[j.Options.Workload]
	}
	s.expect(t, "comm_handle", e.CommHandle, fmt.Sprintf("%#x", call.CommHandle))
	s.expect(t, "rank", e.Rank, call.Rank)
	s.expect(t, "nranks", e.NRanks, call.NRanks)
	s.expect(t, "world_rank", e.WorldRank, s.rank)
	s.expect(t, "device", e.Device, s.rank)
	s.expect(t, "gpu", e.GPU, onlyIf(!build.stripped, fmt.Sprintf("0000:%02x:00.0", 0xa0+s.rank)))
	s.expect(t, "nnodes", e.NNodes, onlyIf(!build.stripped, j.nodesOf(call.Comm)))
	s.expect(t, "comm_name", e.CommName, onlyIf(build.tells(27), name))
}

func (j tracedJob) nodesOf(comm string) int {
	nodes := map[int]bool{}
	for _, r := range j.ranks {
		for _, call := range r.truth.Calls {
			if call.Comm == comm {
				nodes[r.number/cmp.Or(j.Options.RanksPerNode, j.Options.Ranks)] = true
				break
			}
		}
	}
	return len(nodes)
}

func (j tracedJob) communicatorCalls(t *testing.T) []seenCall {
	t.Helper()
	return j.seen(t, "comm", testbed.KindCommInit, testbed.KindCommSplit, testbed.KindCommDestroy)
}

// isStillBeingMade reports whether the call returned before NCCL had filled in the communicator.
func (j tracedJob) isStillBeingMade(call testbed.Call) bool {
	return j.Options.NonBlocking && (call.Kind == testbed.KindCommInit || call.Kind == testbed.KindCommSplit)
}

func checkCommunicatorCalls(t *testing.T, j tracedJob, build ncclBuild) {
	for _, s := range j.communicatorCalls(t) {
		s.expect(t, "name", s.event.Name, s.call.API)
		s.expect(t, "status", s.event.Status, nil)
		s.expectEndWithin(t, s.call)
		if !j.isStillBeingMade(s.call) || s.event.Rank != nil {
			expectCommunicator(t, j, s, build)
		}
	}
}

func checkHashes(t *testing.T, j tracedJob, build ncclBuild) {
	all := thoseThat(append(j.collectives(t), j.communicatorCalls(t)...), func(s seenCall) bool {
		return !j.isStillBeingMade(s.call) || s.event.Comm != ""
	})
	owners := map[string]string{}
	for comm, calls := range groupedBy(all, func(s seenCall) string { return s.call.Comm }) {
		hashes := distinctOf(calls, func(s seenCall) string { return s.event.Comm })
		hash := hashes[0]
		if len(hashes) != 1 || (len(hash) == 16) != build.hasHash() {
			t.Errorf("%s has the hashes %q", comm, hashes)
		}
		if other, taken := owners[hash]; taken && hash != "" {
			t.Errorf("%s and %s have the same hash", comm, other)
		}
		owners[hash] = comm

		log, err := j.DebugLog(calls[0].rank)
		must(t, err)
		if logged := build.AtLeast(32) || build.AtLeast(26) && !strings.HasPrefix(comm, "split"); logged && hash != log.Hashes[comm] {
			t.Errorf("%s has the hash %q, and in NCCL's log %q", comm, hash, log.Hashes[comm])
		}
	}
}

// The job's first calls after the gate come before any on a communicator.
func TestWorldRankComesFromTheLargestCommunicator(t *testing.T) {
	t.Parallel()
	for _, workload := range []testbed.Workload{testbed.Coverage, testbed.Train} {
		t.Run(string(workload), func(t *testing.T) {
			// Coverage's split turns the order of ranks 0 and 2 round.
			j := traceWithTruth(t, testbed.Options{Workload: workload, Ranks: 3, Warmup: 1, Steps: 1, NoRankEnv: true})
			checkCollectives(t, j, ncclBuild{NCCL: j.Options.NCCL})
			for _, r := range j.ranks {
				for _, e := range r.events {
					if got := fieldText(e.WorldRank); got != fmt.Sprint(r.number) {
						t.Fatalf("rank %d: %s %s has world_rank %q", r.number, e.Kind, e.Name, got)
					}
				}
			}
			for _, e := range j.events.from(j.PID) {
				if e.WorldRank != nil {
					t.Errorf("the launcher has world_rank %d", *e.WorldRank)
				}
			}
		})
	}
}
