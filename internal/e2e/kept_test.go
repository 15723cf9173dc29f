//go:build linux

package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/pinned"
)

// keptCaptures are never recorded again: a new kind of record gets a new one. Beside each are the JSON Lines
// that it gave when it was compared with its job's own log.
var keptCaptures = map[string]struct {
	record func(*testing.T) (path string)
	holds  []record.Kind
}{
	"agent-v1":    {recordAgent, []record.Kind{record.Plan, record.Task, record.AgentTask, record.AgentChannel, record.AgentCall, record.AgentWork, record.Stop}},
	"amd-v1":      {recordAMD, []record.Kind{record.Packet, record.SignalState, record.HIPLaunch, record.CodeObject, record.DefineGPU}},
	"counters-v1": {recordCounters, []record.Kind{record.Counter}},
	"cuda-v1":     {recordCUDA, []record.Kind{record.Launch, record.RuntimeLaunch, record.Copy, record.Alloc, record.GraphLaunch, record.RangePush}},
	"driver-v1":   {recordDriver, []record.Kind{record.SMILine}},
	"hang-v1":     {recordHang, []record.Kind{record.StateOfProcess, record.StateOfComm, record.StateOfThread}},
	"products-v1": {recordProducts, []record.Kind{record.GEMM, record.Matmul}},
	"profiler-v1": {recordProfiler, []record.Kind{record.TracerActivity}},
	"python-v1":   {recordPython, []record.Kind{record.Stack, record.DefineStack, record.DefineFrame, record.GCStart, record.GCEnd}},
	"shed-v1":     {recordShed, []record.Kind{record.Shed, record.Collective}},
}

func keptCapture(name string) string { return testbed.Testdata("captures", name+".gtrace") }

func TestKeptCapturesGiveTheEventsThatTheyGave(t *testing.T) {
	t.Parallel()
	for name, kept := range keptCaptures {
		t.Run(name, func(t *testing.T) {
			path, frozen := keptCapture(name), testbed.Testdata("captures", name+".jsonl.gz")
			if *recordSamples && isMissing(path) {
				must(t, os.WriteFile(path, contentOf(t, kept.record(t)), 0o644))
			}
			for _, kind := range kept.holds {
				if len(recordsIn(t, path, kind)) == 0 {
					t.Errorf("it has no record of kind %d", kind)
				}
			}
			today := runWell(t, gtraceIn("", "export", path, "-o", "jsonl=-"))
			if strings.Contains(today.stdout, "capture_cut_short") {
				t.Errorf("it does not open whole: %s", today.stderr)
			}
			if *recordSamples && isMissing(frozen) {
				freeze(t, frozen, today.stdout)
			}
			wantOnlyAddedFields(t, thaw(t, frozen), today.stdout)
			runWell(t, gtraceIn(t.TempDir(), "export", path, "-o", "a.pftrace", "-o", "a.pb.gz", "-o", "a.csv"))
		})
	}
}

func TestKeptSnapshotStillNamesItsRank(t *testing.T) {
	t.Parallel()
	hangReportOf(t, gtraceIn("", "report", "--json", keptCapture("hang-v1"))).only(t, "hang", "never_arrived", []int{2}, allBut2)
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return os.IsNotExist(err)
}

func freeze(t *testing.T, path, jsonl string) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, jsonl)
	must(t, err)
	must(t, w.Close())
	must(t, os.WriteFile(path, packed.Bytes(), 0o644))
}

func thaw(t *testing.T, path string) string {
	r, err := gzip.NewReader(bytes.NewReader(contentOf(t, path)))
	must(t, err)
	jsonl, err := io.ReadAll(r)
	must(t, err)
	return string(jsonl)
}

// wantOnlyAddedFields lets events come in another order, and sentences be reworded.
func wantOnlyAddedFields(t *testing.T, frozen, today string) {
	t.Helper()
	type fields map[string]json.RawMessage
	byCall := func(jsonl string) map[string][]fields {
		var all []fields
		for line := range strings.Lines(jsonl) {
			var e fields
			must(t, json.Unmarshal([]byte(line), &e))
			delete(e, "message")
			delete(e, "cure")
			all = append(all, e)
		}
		return groupedBy(all, func(e fields) string {
			return fmt.Sprintf("%s %s of %s/%s at %s", e["kind"], e["name"], e["pid"], e["tid"], e["ts_ns"])
		})
	}
	want, got, m := byCall(frozen), byCall(today), &mismatches{t: t}
	if len(want) == 0 || len(got) != len(want) {
		t.Errorf("%d distinct events; there were %d", len(got), len(want))
	}
	for _, call := range slices.Sorted(maps.Keys(want)) {
		if len(got[call]) != len(want[call]) {
			m.add("%s comes %d times; it came %d times", call, len(got[call]), len(want[call]))
			continue
		}
		for i, e := range want[call] {
			for name, was := range e {
				if is := got[call][i][name]; !bytes.Equal(is, was) {
					m.add("%s has %s %s; it had %s", call, name, is, was)
				}
			}
		}
	}
}

// The CSV header lists every field of JSON Lines too. A column may move, so readers go by the header.
func TestColumnsAndFieldsStayAsPinned(t *testing.T) {
	t.Parallel()
	header, _, _ := strings.Cut(runWell(t, gtraceIn("", "export", keptCapture("shed-v1"), "-o", "csv=-")).stdout, "\n")
	pinned.Check(t, "fields", strings.Split(strings.TrimSpace(header), ","))
}

func TestFieldsOfReportsStayAsPinned(t *testing.T) {
	t.Parallel()
	var today []string
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for name, inner := range value {
				today = append(today, path+"."+name)
				walk(path+"."+name, inner)
			}
		case []any:
			for _, inner := range value {
				walk(path+"[]", inner)
			}
		}
	}
	captures, err := filepath.Glob(keptCapture("*"))
	must(t, err)
	for _, path := range captures {
		var report any
		must(t, json.Unmarshal([]byte(runWell(t, gtraceIn("", "report", "--json", path)).stdout), &report))
		walk("", report)
	}
	pinned.Check(t, "reports", today)
}

func TestCommandsAndFlagsStayAsPinned(t *testing.T) {
	t.Parallel()
	pinned.Check(t, "flags", commandsAndFlags(t))
}

// commandsAndFlags returns what a shell would offer under some words, as in "watch" and "watch --all".
func commandsAndFlags(t *testing.T, words ...string) (all []string) {
	t.Helper()
	for _, typed := range []string{"", "-"} {
		for line := range strings.Lines(runWell(t, gtraceIn("", slices.Concat([]string{"__complete"}, words, []string{typed})...)).stdout) {
			word, _, isDescribed := strings.Cut(line, "\t")
			if !isDescribed || word == "help" || word == "--help" || word == "-h" {
				continue
			}
			longer := append(slices.Clone(words), word)
			if all = append(all, strings.Join(longer, " ")); typed == "" && word != "completion" {
				all = append(all, commandsAndFlags(t, longer...)...)
			}
		}
	}
	return all
}
