//go:build linux

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

// No HIP that the test bed can install has these functions.
func TestLaunchesWithAConfigAreSeenOnAStandInForHIP7(t *testing.T) {
	testbed.RequireRoot(t)
	build := func(name, source string, link ...string) string {
		source, err := filepath.Abs(source)
		must(t, err)
		path, err := rocm.Build(rocm.Program{Name: name, Sources: []string{source}, Link: link})
		must(t, err)
		return path
	}
	program := build("hip7-job", "testdata/hip7_job.c", build("libamdhip64.so.7", "testdata/hip7_library.c"))
	job, err := testbed.StartProcess([]string{program}, nil)
	must(t, err)
	t.Cleanup(func() { _ = job.Kill() })
	must(t, job.Await("ready", time.Minute, func(lines []string) bool { return len(lines) > 0 }))
	tr := attach(t, job.PID())
	must(t, job.Send("go"))
	must(t, tr.Wait())

	var got []string
	for _, e := range tr.events().of("kernel") {
		got = append(got, fmt.Sprintln(e.Stream, e.Grid, e.Block, e.Captured))
	}
	if want := []string{"0xa0 [2 3 4] [5 6 7] true\n", "0xb0 [9 8 7] [6 5 4] true\n"}; !slices.Equal(got, want) {
		t.Errorf("kernels %q, want %q", got, want)
	}
}
