//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

// longNames returns a code object whose kernels' names are more than a segment of a capture may hold.
func longNames(t *testing.T, kernels int) string {
	t.Helper()
	var source strings.Builder
	for i := range kernels {
		fmt.Fprintf(&source, "extern \"C\" __attribute__((global)) void long_%d_%s() {}\n", i, strings.Repeat("x", 18<<20/kernels))
	}
	path := filepath.Join(t.TempDir(), "long_names.hip")
	must(t, os.WriteFile(path, []byte(source.String()), 0o644))
	object, err := rocm.CodeObject(rocm.Program{Name: "long_names", Sources: []string{path}})
	must(t, err)
	return object
}

func TestForkedWorkersASecondROCrAndLongNamesDisturbNothing(t *testing.T) {
	t.Parallel()
	const kernels = 2400
	version, err := rocm.Install(rocm.DefaultVersion)
	must(t, err)
	module, err := rocm.Module("lasting")
	must(t, err)
	secondROCr := filepath.Join(t.TempDir(), "libhsa-bundled.so")
	must(t, os.WriteFile(secondROCr, contentOf(t, version.HSA), 0o644))
	command := []string{rocmProgram(t, version, "rocm_crowded"), module, secondROCr, longNames(t, kernels)}

	job, tr := rocmSetup{job: rocm.Options{ROCm: version, Command: command}}.attach(t)
	must(t, job.Go())
	pollUntil(t, "the worker and the second ROCr have their probes", func() bool {
		gaps := eventsSoFar(t, tr.path(captureFile)).of("lost")
		return len(distinctOf(gaps, func(e event) string { return fmt.Sprint(e.PID) })) == 2
	})
	must(t, job.Send("probed"))
	must(t, job.Done())
	all := tr.stop()

	if ran := all.of("kernel"); len(ran) != 1 || ran[0].Name != "lasting_gemm" {
		t.Errorf("the kernels are %+v", ran)
	}
	if symbols := all.of("kernel_symbol"); len(symbols) != kernels {
		t.Errorf("%d symbols, want %d", len(symbols), kernels)
	}
	if ofWorker := all.of("code_object").where(func(e event) bool { return e.PID != job.PID }); len(ofWorker) > 0 {
		t.Errorf("a worker that made no call has %+v", ofWorker)
	}
}
