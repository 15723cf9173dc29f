//go:build linux

package gputest

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
)

// A falsehood is a change to the truth, and what the comparison must then complain of.
type falsehood struct {
	name      string
	falsify   func(*comparison)
	complaint string
}

// eachWork changes the works of one kind on the last rank.
func eachWork(kind testbed.Kind, change func(*work)) func(*comparison) {
	return func(c *comparison) {
		for i, w := range c.Ranks[1].Works {
			if w.Kind == kind {
				change(&c.Ranks[1].Works[i])
			}
		}
	}
}

var inEveryMode = []falsehood{
	{"a_launch_is_missed", func(c *comparison) { c.Ranks[1].Works = append(c.Ranks[1].Works, c.Ranks[1].Works[1]) }, "rank 1: the counts of launches differ"},
	{"a_launch_is_invented", func(c *comparison) { c.Ranks[1].Works = c.Ranks[1].Works[1:] }, "rank 1: the counts of launches differ"},
	{"a_collective_is_invented", func(c *comparison) { c.Ranks[0].Collectives = c.Ranks[0].Collectives[1:] }, "rank 0: the counts of collectives differ"},
	{"copies_have_other_sizes", eachWork(testbed.KindCopy, func(w *work) { w.Bytes++ }), "the counts of launches differ"},
	{"the_profiler_saw_nothing", func(c *comparison) { c.Ranks[0].Works = []work{} }, "there is no truth"},
	{"the_agent_did_not_back_off", func(c *comparison) { c.Note = "cupti_other_client" }, "lacks the note"},
}

func checkComparison(t *testing.T, trace simulated, mode string, falsehoods []falsehood) {
	if found := recheckAll(t, filepath.Dir(trace.fixture(t, mode, func(*comparison) {}))); found != 1 {
		t.Errorf("found %d fixtures, want 1", found)
	}
	for _, f := range slices.Concat(inEveryMode, falsehoods) {
		t.Run(f.name, func(t *testing.T) {
			if output, passed := recheck(t, trace.fixture(t, mode, f.falsify)); passed || !strings.Contains(output, f.complaint) {
				t.Errorf("want a failure with %q, got:\n%s", f.complaint, output)
			}
		})
	}
}

func rename(w *work) { w.Name = "other_" + w.Name }

func TestComparisonOfBoundsPassesOnlyTheTruth(t *testing.T) {
	testbed.RequireRoot(t)
	checkComparison(t, traceSimulator(t, nil), "bounds", []falsehood{
		{"kernels_have_other_names", eachWork(testbed.KindKernel, rename), "names differ"},
		{"work_ran_before_its_launch", eachWork(testbed.KindKernel, func(w *work) { w.Start -= int64(time.Minute) }), "outside its bound"},
		{"work_outlasted_its_wait", eachWork(testbed.KindCopy, func(w *work) { w.Duration += int64(time.Minute) }), "outside its bound"},
		{"a_graph_is_missed", func(c *comparison) {
			c.Ranks[0].Works = append(c.Ranks[0].Works, work{Kind: testbed.KindKernel, Replay: 1})
		}, "the counts of graphs differ"},
		{"the_agent_gave_no_times", func(c *comparison) { c.Mode = "times" }, "there is no device time"},
	})
}

func TestComparisonOfTimesPassesOnlyTheTruth(t *testing.T) {
	testbed.RequireRoot(t)
	agent, err := testbed.AgentVariables(gtrace(t), t.TempDir())
	must(t, err)
	checkComparison(t, traceSimulator(t, agent), "times", []falsehood{
		{"kernels_have_other_names", eachWork(testbed.KindKernel, rename), "the counts of launches differ"},
		{"kernels_took_longer", eachWork(testbed.KindKernel, func(w *work) { w.Duration += w.Duration / 3 }), "median times differ"},
		{"kernels_took_less", eachWork(testbed.KindKernel, func(w *work) { w.Duration -= w.Duration / 4 }), "median times differ"},
		{"copies_went_another_way", eachWork(testbed.KindCopy, func(w *work) { w.Direction = "DtoD" }), "the counts of launches differ"},
		{"work_outlasted_the_job", func(c *comparison) { c.Ranks[0].End = c.Ranks[0].Works[1].Start }, "ends after the job's last wait"},
	})
}

func TestScriptSaysWhenItCanTestNothing(t *testing.T) {
	output, passed := runScript(t, "main.py", "--gtrace", gtrace(t), "--out", t.TempDir())
	if passed || !strings.Contains(output, "Nothing was tested") || strings.Contains(output, "Traceback") {
		t.Errorf("want a plain failure, got:\n%s", output)
	}
}
