//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
)

// An ncclBuild says what can be known about the collectives of one library.
type ncclBuild struct {
	testbed.NCCL
	stripped bool
}

func (b ncclBuild) hasHash() bool       { return b.AtLeast(18) }
func (b ncclBuild) tells(from int) bool { return !b.stripped && b.AtLeast(from) }

func installedNCCL(t *testing.T, version string) testbed.NCCL {
	t.Helper()
	nccl, err := testbed.InstallNCCL(version)
	must(t, err)
	return nccl
}

func TestLateAttachEqualsTheJobsLogOnEveryNCCL(t *testing.T) {
	t.Parallel()
	testbed.RequireRoot(t)
	testbed.EachNCCL(t, func(t *testing.T, nccl testbed.NCCL) {
		stripped, err := nccl.Stripped()
		must(t, err)
		for name, build := range map[string]ncclBuild{"whole": {nccl, false}, "stripped": {stripped, true}} {
			for mode, nonBlocking := range map[string]bool{"blocking": false, "nonblocking": true} {
				t.Run(name+"_"+mode, func(t *testing.T) {
					// Three ranks split into a pair and a rank on its own, which NCCL treats apart.
					j := traceWithTruth(t, testbed.Options{
						Workload: testbed.Coverage, NCCL: build.NCCL, NonBlocking: nonBlocking,
						Ranks: 3, Warmup: 1, Steps: 2, DebugLog: true,
					})
					t.Run("collectives", func(t *testing.T) { checkCollectives(t, j, build) })
					t.Run("groups", func(t *testing.T) { checkGroups(t, j) })
					t.Run("communicators", func(t *testing.T) { checkCommunicatorCalls(t, j, build) })
					t.Run("hashes", func(t *testing.T) { checkHashes(t, j, build) })
					t.Run("algorithms", func(t *testing.T) { checkAlgorithms(t, j, build) })
					t.Run("kernels", func(t *testing.T) { checkKernelLinks(t, j, build) })
					t.Run("matches", func(t *testing.T) { checkMatches(t, j, build) })
					t.Run("spans", func(t *testing.T) { checkSpansHoldTheTruth(t, j) })
					t.Run("notes", func(t *testing.T) { checkNotesSayWhatIsMissing(t, j, build) })
				})
			}
		}
	})
}

func (j tracedJob) collectives(t *testing.T) []seenCall {
	t.Helper()
	return j.seen(t, "collective", testbed.KindCollective)
}

func checkCollectives(t *testing.T, j tracedJob, build ncclBuild) {
	for _, s := range j.collectives(t) {
		e, call := s.event, s.call
		s.expect(t, "name", e.Name, call.Name)
		s.expect(t, "count", e.Count, call.Count)
		s.expect(t, "dtype", e.DType, call.DType)
		s.expect(t, "bytes", e.Bytes, call.Bytes)
		s.expect(t, "op", e.Op, map[string]string{"AllReduce": "sum", "ReduceScatter": "sum", "Reduce": "max"}[call.Name])
		s.expect(t, "peer", e.Peer, call.Peer)
		s.expect(t, "root", e.Root, call.Root)
		s.expect(t, "stream", e.Stream, loggedStream(call))
		s.expect(t, "captured", e.Captured, call.Captured)
		s.expect(t, "status", e.Status, nil)
		s.expect(t, "seq", e.Seq, onlyIf(build.tells(26), call.Seq))
		expectCommunicator(t, j, s, build)
	}
}

// checkGroups relies on the job having one thread.
func checkGroups(t *testing.T, j tracedJob) {
	for _, r := range j.ranks {
		groups := groupedBy(r.truth.Calls, func(call testbed.Call) int { return call.Group })
		starts := slices.CompactFunc(r.truth.Of(testbed.KindGroupStart), func(a, b testbed.Call) bool { return a.Group == b.Group })
		for _, s := range r.pair(t, starts, r.events.of("group")) {
			calls := groups[s.call.Group]
			s.expect(t, "count", s.event.Count, len(testbed.Truth{Calls: calls}.Of(testbed.KindCollective)))
			s.expect(t, "status", s.event.Status, nil)
			s.expectEndWithin(t, calls[len(calls)-1])
		}
		beforeAttach := starts[0].Group - 1
		for _, s := range r.pair(t, r.truth.Of(testbed.KindCollective), r.events.of("collective")) {
			s.expect(t, "group", s.event.Group, max(s.call.Group-beforeAttach, 0))
		}
	}
}

func checkAlgorithms(t *testing.T, j tracedJob, build ncclBuild) {
	choices := map[string]testbed.Choice{}
	for _, r := range j.ranks {
		log, err := j.DebugLog(r.number)
		must(t, err)
		for _, c := range log.Choices {
			choices[fmt.Sprint(c.Comm, c.Name, c.Seq)] = c
		}
	}
	for _, s := range j.collectives(t) {
		planned := build.tells(26) && s.call.Seq != nil
		choice, logged := choices[s.call.Comm+s.call.Name+fieldText(s.call.Seq)]
		if planned && !logged {
			t.Fatalf("%s is not in NCCL's log", s)
		}
		s.expect(t, "algo", strings.ToUpper(s.event.Algo), onlyIf(planned, choice.Algo))
		s.expect(t, "proto", strings.ToUpper(s.event.Proto), onlyIf(planned, choice.Proto))
		s.expect(t, "channels", s.event.Channels, onlyIf(planned && build.tells(27), choice.Channels))
	}
}

func checkNotesSayWhatIsMissing(t *testing.T, j tracedJob, build ncclBuild) {
	missing := map[string]bool{
		"hash": !build.hasHash(), "sequence number": !build.tells(26), "algorithm": !build.tells(26),
		"protocol": !build.tells(26), "channel": !build.tells(27), "communicator name": !build.tells(27),
		"node count": build.stripped, "PCI address": build.stripped,
	}
	for _, r := range j.ranks {
		var said string
		for _, note := range r.events.of("note").where(func(e event) bool { return strings.HasPrefix(e.Name, "nccl_") }) {
			said += note.Message + "\n"
			if note.Cure == "" || !strings.Contains(note.Message, build.Version) {
				t.Errorf("rank %d: note %q lacks the version or a cure", r.number, note.Message)
			}
		}
		for field, want := range missing {
			if strings.Contains(said, field) != want {
				t.Errorf("rank %d: %s missing: %t, but the notes say %q", r.number, field, want, said)
			}
		}
	}
}

func TestCapturedCollectivesAreMarkedAndHaveNoSpanOnEveryNCCL(t *testing.T) {
	t.Parallel()
	testbed.EachNCCL(t, func(t *testing.T, nccl testbed.NCCL) {
		build := ncclBuild{NCCL: nccl}
		j := traceWithTruth(t, testbed.Options{Workload: testbed.Coverage, NCCL: nccl, Graphs: true, Warmup: 1, Steps: 2})
		checkCollectives(t, j, build)
		checkKernelLinks(t, j, build)
		checkMatches(t, j, build)
		checkSpansHoldTheTruth(t, j)
		captured := thoseThat(j.collectives(t), func(s seenCall) bool { return s.call.Captured })
		if len(captured) == 0 {
			t.Fatal("the job captured no collective")
		}
		for _, s := range captured {
			s.expectNoSpan(t)
		}
	})
}

func TestRanksOnDifferentVersionsAreEachReadWithTheirOwnLayout(t *testing.T) {
	t.Parallel()
	testbed.RequireRoot(t)
	older, newer := installedNCCL(t, "2.22.3"), installedNCCL(t, testbed.DefaultNCCL)
	j := traceWithTruth(t, testbed.Options{
		Workload: testbed.Coverage, Ranks: 4, Warmup: 1, Steps: 1, DebugLog: true,
		NCCL: newer, RankNCCL: map[int]testbed.NCCL{0: older, 1: older},
	})
	for nccl, ranks := range map[testbed.NCCL][]tracedRank{older: j.ranks[:2], newer: j.ranks[2:]} {
		t.Run(nccl.Version, func(t *testing.T) {
			part, build := j, ncclBuild{NCCL: nccl}
			part.ranks = ranks
			checkCollectives(t, part, build)
			checkHashes(t, part, build)
			checkAlgorithms(t, part, build)
			checkKernelLinks(t, part, build)
			checkMatches(t, part, build)
		})
	}
}
