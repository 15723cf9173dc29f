//go:build linux

package e2e

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

func TestROCTxRangesOfBothLibrariesCountOnce(t *testing.T) {
	testbed.RequireRoot(t)
	var command []string
	for _, program := range []rocm.Program{
		{Name: "roctx-job", Sources: []string{"rocprofiler/job/ranges.c"}},
		{Name: "libroctx64.so.4", Sources: []string{"rocprofiler/lib/roctx.c"}},
		{Name: "librocprofiler-sdk-roctx.so.0", Sources: []string{"rocprofiler/lib/roctx.c"}, Flags: []string{"-DROCTX_SDK"}},
	} {
		path, err := rocm.Build(program)
		must(t, err)
		command = append(command, path)
	}
	job := rocm.Start(t, rocm.Options{Command: command})
	wantPhrases(t, runWell(t, gtraceIn(t.TempDir(), "check", "-p", strconv.Itoa(job.PID))).stdout,
		"roctx", "from roctracer; 5 functions", "from rocprofiler-sdk; 5 functions")
	tr := attach(t, job.PID)
	must(t, job.Run())
	all := tr.stop()

	marks := all.of("mark")
	var got []string
	for _, e := range all.of("range") {
		if e.HostDuration == nil || e.TID != job.PID {
			t.Fatalf("range %+v", e)
		}
		next := marks.where(func(mark event) bool { return mark.Time > e.Time+*e.HostDuration })
		if len(next) == 0 {
			t.Fatalf("%s ends after the last mark", e.Name)
		}
		got = append(got, fmt.Sprintf("%s, then %s", e.Name, next[0].Name))
	}
	var want []string
	for _, name := range []string{"old push", "sdk push", "old start", "sdk start", "outer", "inner", "started"} {
		want = append(want, fmt.Sprintf("%s, then %[1]s ended", name))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("ranges (-want +got):\n%s", diff)
	}
	if again := marks.where(func(e event) bool { return e.Name == "again" }); len(again) != 3 || len(marks) != 11 {
		t.Errorf("%d marks, of which %d are repeats; want 11 and 3", len(marks), len(again))
	}
}
