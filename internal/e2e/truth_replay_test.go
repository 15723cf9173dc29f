//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/testbed"
)

func TestReplayOfACaptureEqualsTheLiveRun(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]testbed.Options{
		// It is long enough for several segments, and for events that wait for their rank.
		"train":    {Steps: 80, RanksPerNode: 1, NoRankEnv: true},
		"coverage": {Workload: testbed.Coverage, Graphs: true, NonBlocking: true},
		"cuda":     {Workload: testbed.CUDA},
	} {
		t.Run(name, func(t *testing.T) {
			j := traceWithTruth(t, options, "-o", "jsonl=-")
			checkSpansHoldTheTruth(t, j)
			live, err := os.ReadFile(j.trace.path(eventsFile))
			must(t, err)
			// A capture must not need the job.
			must(t, j.Kill())
			for source, got := range map[string]string{
				"live standard output": j.trace.Stdout(),
				"the replay":           outputOf(t, exec.Command(gtrace, "export", j.trace.path(captureFile), "-o", "jsonl=-")),
			} {
				if got != string(live) {
					t.Errorf("%s differs from the live file (-file +got):\n%.4000s",
						source, cmp.Diff(strings.Split(string(live), "\n"), strings.Split(got, "\n")))
				}
			}
		})
	}
}
