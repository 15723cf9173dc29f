//go:build linux

package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
)

// collectiveIdentity names one collective of the job, by what its log has on every rank.
func collectiveIdentity(s seenCall) string {
	if s.call.Seq != nil {
		return fmt.Sprint(s.call.Comm, " ", s.call.Name, " #", *s.call.Seq)
	}
	name := s.call.Name
	if s.call.Peer != nil {
		from, to := s.call.Rank, *s.call.Peer
		if name == "Recv" {
			from, to = to, from
		}
		name = fmt.Sprintf("%d to %d", from, to)
	}
	return fmt.Sprint(s.call.Comm, " ", name, " of ", s.call.Count, " in step ", s.call.Step)
}

// excusesMatches reports whether a note, other than that of the version, speaks of matches.
func (r tracedRank) excusesMatches() bool {
	return slices.ContainsFunc(r.events.of("note"), func(e event) bool {
		return e.Name != "nccl_lacks_fields" && strings.Contains(e.Message, "match")
	})
}

// canBeMatched reports whether a call comes at or after a point that all its ranks can tell: a
// collective that NCCL counts, or the return of the communicator's creation.
func (j tracedJob) canBeMatched(r tracedRank, call testbed.Call, build ncclBuild) bool {
	return runsAsKernel(call, build) && slices.ContainsFunc(r.truth.Calls, func(point testbed.Call) bool {
		created := point.Kind == testbed.KindCommInit || point.Kind == testbed.KindCommSplit
		return point.Comm == call.Comm && point.Before <= call.Before &&
			(point.Seq != nil && !build.stripped || created && !j.Options.NonBlocking && build.hasHash())
	})
}

// checkMatches requires every match that can be known, and that none is wrong.
func checkMatches(t *testing.T, j tracedJob, build ncclBuild) {
	var all []seenCall
	for _, r := range j.ranks {
		// Before 2.26 the only count is one that stands still while a graph exists.
		excused := j.Options.Graphs && !build.AtLeast(26) && r.excusesMatches()
		for _, s := range r.pair(t, r.truth.Of(testbed.KindCollective), r.events.of("collective")) {
			if len(s.event.Match) != 16 && j.canBeMatched(r, s.call, build) && !excused {
				t.Errorf("%s has the match %q, and no note says why", s, s.event.Match)
			}
			all = append(all, s)
		}
	}
	for _, s := range all {
		exact := build.tells(26) && s.call.Seq != nil
		s.expect(t, "match_inferred", s.event.MatchInferred, s.event.Match != "" && !exact)
	}
	match := func(s seenCall) string { return s.event.Match }
	for identity, ranks := range groupedBy(all, collectiveIdentity) {
		if matches := distinctOf(ranks, match); len(matches) != 1 {
			t.Errorf("the ranks of %s have the matches %q", identity, matches)
		}
	}
	for key, matched := range groupedBy(all, match) {
		if identities := distinctOf(matched, collectiveIdentity); key != "" && len(identities) != 1 {
			t.Errorf("%q share the match %s", identities, key)
		}
	}
}

func TestRanksAttachedAtDifferentMomentsMatchOnEveryNCCL(t *testing.T) {
	t.Parallel()
	testbed.RequireRoot(t)
	testbed.EachNCCL(t, func(t *testing.T, nccl testbed.NCCL) {
		job := testbed.Start(t, testbed.Options{NCCL: nccl, Steps: testbed.UntilStopped})
		must(t, job.Go())
		var traces []*trace
		var attached []int64
		export := exec.Command(gtrace, "export", "-o", "jsonl=-")
		for rank, pid := range job.RankPIDs {
			tr, now := attach(t, pid), time.Now().UnixNano()
			traces, attached = append(traces, tr), append(attached, now)
			export.Args = append(export.Args, tr.path(captureFile))
			awaitCall(t, job, rank, func(call testbed.Call) bool {
				return call.Kind == testbed.KindCollective && call.Before > now+int64(200*time.Millisecond)
			})
		}
		must(t, job.Stop())
		must(t, job.Done())
		for _, tr := range traces {
			must(t, tr.Stop())
		}

		j := withTruth(t, job, nil, parseEvents(t, []byte(outputOf(t, export))))
		for i := range j.ranks {
			// A call that was made while the probes went in may have been seen in part.
			r := &j.ranks[i]
			calls := r.truth.Of(testbed.KindCollective)
			r.truth.Calls = calls[slices.IndexFunc(calls, func(call testbed.Call) bool { return call.Before > attached[i] }):]
			r.events = r.events.where(func(e event) bool { return e.Time >= r.truth.Calls[0].Before-clockSlack })
		}
		if first, second := len(j.ranks[0].truth.Calls), len(j.ranks[1].truth.Calls); first <= second {
			t.Fatalf("the ranks were traced for %d and %d collectives, want a head start for the first", first, second)
		}
		checkCollectives(t, j, ncclBuild{NCCL: nccl})
		checkMatches(t, j, ncclBuild{NCCL: nccl})
	})
}
