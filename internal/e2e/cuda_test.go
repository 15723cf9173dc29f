//go:build linux

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
)

func TestCUDACallsEqualTheJobsLog(t *testing.T) {
	t.Parallel()
	j := traceWithTruth(t, testbed.Options{Workload: testbed.CUDA})
	for name, check := range map[string]func(*testing.T, tracedJob){
		"launches": checkLaunches, "graphs": checkGraphReplays, "copies": checkCopies, "memory": checkAllocations,
		"counters": checkMemoryCounters, "waits": checkWaits, "ranges": checkRanges, "marks": checkMarks,
		"threads": checkThreadNames, "spans": checkSpansHoldTheTruth, "hostile_names": checkHostileNamesStayText,
	} {
		t.Run(name, func(t *testing.T) { check(t, j) })
	}
}

// expectDriverName checks an event's name. A runtime call is named after the driver's that it makes.
func (s seenCall) expectDriverName(t *testing.T) {
	t.Helper()
	if !strings.HasPrefix(s.call.API, "cuda") {
		s.expect(t, "name", s.event.Name, s.call.API)
	}
}

var placeInJob = regexp.MustCompile(`^train\+0x[0-9a-f]+$`)

func checkLaunches(t *testing.T, j tracedJob) {
	all := j.seen(t, "kernel", testbed.KindKernel)
	for _, s := range all {
		e, call := s.event, s.call
		s.expect(t, "grid", e.Grid, call.Grid)
		s.expect(t, "block", e.Block, call.Block)
		s.expect(t, "stream", e.Stream, loggedStream(call))
		s.expect(t, "captured", e.Captured, call.Captured)
		s.expect(t, "world_rank", e.WorldRank, s.rank)
		if call.Captured {
			s.expectNoSpan(t)
		}

		name, by := nameInJSON(call.Name), "stub"
		switch call.Naming {
		case testbed.ByLookupAfterGate, testbed.ByFuncBySymbol:
			by = "lookup"
		case testbed.ByLookupBeforeGate, testbed.ByCUDA13Handle:
			name, by = call.Caller, "caller"
		case testbed.ByStubWithoutSymbol:
			if name = "train+OFFSET"; placeInJob.MatchString(e.Name) {
				name = e.Name
			}
		}
		s.expect(t, "name", e.Name, name)
		s.expect(t, "named_by", e.NamedBy, by)
	}
	if namings := distinctOf(all, func(s seenCall) string { return string(s.call.Naming) }); len(namings) != 6 {
		t.Errorf("the job names kernels only by %q", namings)
	}
	expectNoteOnEachRank(t, j, "kernel_named_by_caller")
}

func expectNoteOnEachRank(t *testing.T, j tracedJob, code string) {
	t.Helper()
	for _, r := range j.ranks {
		if !slices.Contains(r.noteCodes(), code) {
			t.Errorf("rank %d has the notes %q, want %s", r.number, r.noteCodes(), code)
		}
	}
}

func checkGraphReplays(t *testing.T, j tracedJob) {
	for _, r := range j.ranks {
		instantiated := r.truth.Of(testbed.KindGraphInstantiate)
		if len(instantiated) != 1 {
			t.Fatalf("rank %d made %d graphs after the gate, want 1", r.number, len(instantiated))
		}
		nodes := thoseThat(r.truth.Of(testbed.KindKernel), func(call testbed.Call) bool { return call.Captured })
		for _, s := range r.pair(t, r.truth.Of(testbed.KindGraphLaunch), r.events.of("graph")) {
			known := s.call.GraphExec == instantiated[0].GraphExec
			s.expectDriverName(t)
			s.expect(t, "stream", s.event.Stream, loggedStream(s.call))
			s.expect(t, "count", s.event.Count, onlyIf(known, len(nodes)))
			s.expect(t, "contents_unknown", s.event.ContentsUnknown, !known)
		}
	}
	expectNoteOnEachRank(t, j, "graph_contents_unknown")
}

// copyByAddress matches the copies whose direction only the driver can tell.
var copyByAddress = regexp.MustCompile(`^cuMemcpy(Async)?(_pt..)?$`)

func checkCopies(t *testing.T, j tracedJob) {
	for _, s := range j.seen(t, "copy", testbed.KindCopy) {
		s.expectDriverName(t)
		s.expect(t, "bytes", s.event.Bytes, s.call.Bytes)
		s.expect(t, "direction", s.event.Direction, onlyIf(!copyByAddress.MatchString(s.call.API), s.call.Direction))
		s.expect(t, "stream", s.event.Stream, loggedStream(s.call))
		if !strings.Contains(s.call.API, "Async") {
			s.expectEndWithin(t, s.call)
		}
	}
}

func checkWaits(t *testing.T, j tracedJob) {
	for _, s := range j.seen(t, "wait", testbed.KindWait) {
		s.expectDriverName(t)
		s.expect(t, "stream", s.event.Stream, onlyIf(strings.Contains(s.call.API, "Stream"), loggedStream(s.call)))
		s.expectEndWithin(t, s.call)
	}
}

func checkRanges(t *testing.T, j tracedJob) {
	for _, r := range j.ranks {
		for _, s := range r.pair(t, r.truth.Of(testbed.KindRangePush, testbed.KindRangeStart), r.events.of("range")) {
			s.expect(t, "name", s.event.Name, nameInJSON(s.call.Name))
			s.expectEndWithin(t, r.endOfRange(s.call))
		}
	}
}

// endOfRange relies on the job ending each range on the thread that began it.
func (r tracedRank) endOfRange(begin testbed.Call) testbed.Call {
	end, depth := testbed.KindRangePop, 0
	if begin.Kind == testbed.KindRangeStart {
		end = testbed.KindRangeEnd
	}
	for _, call := range r.truth.Of(begin.Kind, end) {
		if call.TID != begin.TID || call.Before < begin.Before {
			continue
		}
		if call.Kind == begin.Kind {
			depth++
		} else if depth--; depth == 0 {
			return call
		}
	}
	return begin
}

func checkMarks(t *testing.T, j tracedJob) {
	for _, s := range j.seen(t, "mark", testbed.KindMark) {
		s.expect(t, "name", s.event.Name, s.call.Name)
		s.expect(t, "host_duration_ns", s.event.HostDuration, nil)
	}
}

// Each step starts a thread, which has ended before gtrace reads its records.
func checkThreadNames(t *testing.T, j tracedJob) {
	ended := map[int]bool{}
	for _, s := range j.seen(t, "kernel", testbed.KindKernel) {
		name, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/comm", s.event.PID, s.call.TID))
		if err == nil {
			s.expect(t, "thread", s.event.Thread, strings.TrimSpace(string(name)))
			continue
		}
		ended[s.call.TID] = true
		if s.event.Thread != "" {
			s.expect(t, "thread", s.event.Thread, "short_lived")
		}
	}
	if want := j.Options.Steps * j.Options.Ranks; len(ended) != want {
		t.Errorf("%d short-lived threads launched kernels, want %d", len(ended), want)
	}
}
