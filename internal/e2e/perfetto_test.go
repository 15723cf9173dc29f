//go:build linux

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/traceproc"
)

func TestPerfettoShowsWhatJSONLinesHolds(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]testbed.Options{
		"train":    {Ranks: 4},
		"observed": {RanksPerNode: 1},
		"coverage": {Workload: testbed.Coverage, Ranks: 3, Warmup: 1, Steps: 2, Graphs: true},
		"cuda":     {Workload: testbed.CUDA},
	} {
		t.Run(name, func(t *testing.T) {
			j := traceWithTruth(t, options, "-o", "live.pftrace")
			checkPerfetto(t, j, j.trace.path("live.pftrace"))
		})
	}
	t.Run("stuck", func(t *testing.T) {
		j := traceStuckJob(t)
		checkPerfetto(t, j, j.export(t, "replay.pftrace"))
	})
}

func checkPerfetto(t *testing.T, j tracedJob, path string) {
	t.Helper()
	must(t, j.Kill())
	loaded, want := traceproc.Open(t, path), pictureOf(t, j)
	loaded.CheckClean()

	var got picture
	for _, s := range loaded.Slices() {
		got.slices = append(got.slices, loadedSlice(s).String())
	}
	for _, flow := range loaded.Flows() {
		got.addFlow(loadedSlice(flow.From), loadedSlice(flow.To))
	}
	for _, c := range loaded.Counters() {
		got.addCounter(c.Process, c.Track, c.TS, int64(c.Value), c.Unit)
	}
	if len(want.slices) == 0 || len(want.flows) == 0 || len(want.counters) == 0 {
		t.Fatalf("JSON Lines has %d slices, %d arrows and %d samples", len(want.slices), len(want.flows), len(want.counters))
	}
	expectSameLines(t, "slices", want.slices, got.slices)
	expectSameLines(t, "arrows", want.flows, got.flows)
	expectSameLines(t, "counters", want.counters, got.counters)

	onStreams := thoseThat(loaded.Slices(), func(s traceproc.Slice) bool { return strings.HasPrefix(s.Track, streamRow) })
	for stream, drawn := range groupedBy(onStreams, func(s traceproc.Slice) string { return fmt.Sprint(s.Process, ", ", s.Args["stream"]) }) {
		if titles := distinctOf(drawn, func(s traceproc.Slice) string { return s.Track }); len(titles) != 1 {
			t.Errorf("one stream (%s) has the tracks %q", stream, titles)
		}
	}
}

// loadedSlice undoes what depends on the room in a track, and not on the events.
func loadedSlice(s traceproc.Slice) drawnSlice {
	d := drawnSlice{process: s.Process, row: s.Track, kind: s.Category, name: s.Name, start: s.TS, end: s.TS + s.Dur, args: map[string]string{}}
	for key, value := range s.Args {
		d.args[key] = fmt.Sprint(value)
	}
	if title, overflows := strings.CutSuffix(s.Track, " (more)"); overflows {
		d.row = "thread " + title[strings.LastIndex(title, " ")+1:]
	} else if s.TID != 0 {
		d.row = fmt.Sprint("thread ", s.TID)
	} else if strings.HasPrefix(s.Track, streamRow) {
		d.row, _, _ = strings.Cut(s.Track, " · ")
		delete(d.args, "gpu")
		maps.DeleteFunc(d.args, func(key, _ string) bool { return strings.HasPrefix(key, "top") })
	}
	if name, cut := strings.CutSuffix(s.Name, ", start only)"); cut {
		duration, _ := s.Args["duration_ns"].(int64)
		d.name, d.end = name+")", d.end+duration
	}
	return d
}

func expectSameLines(t *testing.T, what string, want, got []string) {
	t.Helper()
	isPadding := func(line string) bool { return strings.Contains(line, "padding to sort the Timeline") }
	got = slices.DeleteFunc(got, isPadding)
	slices.Sort(want)
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%d %s for %d (-JSON Lines +Perfetto):\n%.6000s", len(got), what, len(want), diff)
	}
}
