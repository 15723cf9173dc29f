//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/pytorch"
)

func passText(s shaped) string {
	direction := "forward"
	if s.Backward {
		direction = "backward"
	}
	text := fmt.Sprintf("%s %s %sx%dx%d %dx%d", direction, s.DType, fieldText(s.Size), s.QueryLength, s.KeyLength, s.Heads, s.HeadSize)
	if s.VariableLengths {
		text += " at most"
	}
	return text
}

func TestPyTorchAttentionHasItsShapesAndKernels(t *testing.T) {
	t.Parallel()
	testbed.RequireRoot(t)
	job := pytorch.Start(t, pytorch.Options{Script: testbed.Testdata("blas", "attention.py"), Ranks: 1})
	tr := attach(t, job.PID)
	must(t, job.Run())
	kernels := tr.stop().of("kernel").where(func(e event) bool { return strings.Contains(e.Name, "pytorch_flash::flash_") })
	must(t, job.Quit())
	logged, err := os.ReadFile(filepath.Join(job.Dir, "passes.txt"))
	must(t, err)

	passes := tr.shapes("attention")
	var got []string
	sizes := map[int]bool{}
	for i, s := range passes {
		got = append(got, passText(s))
		own := kernels.where(func(e event) bool { return e.Time > s.Time && (i+1 == len(passes) || e.Time < passes[i+1].Time) })
		wantKernels(t, s, own)
		sizes[len(own)] = true
		if !strings.Contains(strings.Join(s.Callers, "\n"), "attention.py") {
			t.Errorf("%s has the stack %q", passText(s), s.Callers)
		}
	}
	if diff := cmp.Diff(strings.Split(string(logged), "\n"), got); diff != "" {
		t.Errorf("passes (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(map[int]bool{1: true, 2: true, 3: true}, sizes); diff != "" {
		t.Errorf("kernels in a plain, a split and a backward pass (-want +got):\n%s", diff)
	}
}
