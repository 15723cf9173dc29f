//go:build linux

package e2e

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/blas"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

// wantKernels checks that a gemm or an attention has the launch, the place and the span of these kernels.
func wantKernels(t *testing.T, s shaped, kernels events) {
	t.Helper()
	const format = "%s kernels from launch %d on %q of %q, captured %t, %q from %s for %s"
	var absent *int64
	want := fmt.Sprintf(format, fieldText(0), 0, "", "", false, "", fieldText(absent), fieldText(absent))
	if len(kernels) > 0 {
		first, last := kernels[0], kernels[len(kernels)-1]
		var duration *int64
		// A wait that comes just after another thread's launch need not cover it.
		if last.Start == nil {
			first.Start, first.Timing = nil, ""
		}
		if first.Start != nil {
			duration = new(int64)
			*duration = *last.Start + *last.Duration - *first.Start
		}
		want = fmt.Sprintf(format, fieldText(len(kernels)), first.Launch, first.Stream, first.GPU, first.Captured, first.Timing,
			fieldText(first.Start), fieldText(duration))
	}
	got := fmt.Sprintf(format, fieldText(s.Count), s.Launch, s.Stream, s.GPU, s.Captured, s.Timing, fieldText(s.Start), fieldText(s.Duration))
	if got != want {
		t.Errorf("%s has\n%s, want\n%s", productText(s), got, want)
	}
}

func TestProductsAreLinkedToTheirKernelsOnCUDA(t *testing.T) {
	t.Parallel()
	testbed.RequireRoot(t)
	for name, shim := range map[string]bool{"direct": false, "behind_a_profiler": true} {
		t.Run(name, func(t *testing.T) {
			options, err := blas.OnCUDA(t.TempDir(), shim)
			must(t, err)
			job := rocm.Start(t, options)
			tr := attach(t, job.PID)
			must(t, job.Run())
			all := tr.stop()

			var got []string
			for _, s := range tr.shapes("gemm") {
				kernels := all.of("kernel").where(func(e event) bool { return int64(e.Grid[0]) == *s.M })
				wantKernels(t, s, kernels)
				got = append(got, fmt.Sprintf("%d: %d kernels, timing %q, failed %t, captured %t", *s.M, len(kernels), s.Timing, s.Status != nil, s.Captured))
				name := fmt.Sprintf("%s float32 %s %dx%dx%dx%d", s.Name, s.Trans, *s.Size, *s.M, *s.N, *s.K)
				if i := slices.IndexFunc(kernels, func(e event) bool { return e.Name != name || e.NamedBy != "gemm" }); i >= 0 {
					t.Errorf("a kernel of %s is named %q by %s", name, kernels[i].Name, kernels[i].NamedBy)
				}
				if s.TFLOPS != nil || !shim && (len(s.Callers) != 1 || !strings.Contains(s.Callers[0], "cuda-gemm-job")) {
					t.Errorf("%s has TFLOPS %v and the stack %q", name, s.TFLOPS, s.Callers)
				}
			}
			slices.Sort(got)
			want := []string{
				`10: 1 kernels, timing "bound", failed false, captured false`,
				`11: 3 kernels, timing "bound", failed false, captured false`,
				`12: 0 kernels, timing "", failed false, captured false`,
				`13: 1 kernels, timing "bound", failed true, captured false`,
				`14: 6 kernels, timing "bound", failed false, captured false`,
				`15: 2 kernels, timing "", failed false, captured true`,
				`16: 200 kernels, timing "bound", failed false, captured false`,
				`17: 200 kernels, timing "bound", failed false, captured false`,
				`18: 1 kernels, timing "", failed false, captured false`,
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("products (-want +got):\n%s", diff)
			}
			if own := all.of("kernel").where(func(e event) bool { return e.Name == "own_kernel" }); len(own) != 3 {
				t.Errorf("%d kernels of the job's own, want 3", len(own))
			}
		})
	}
}

func TestProductsGetDeviceTimesAndTFLOPSOnEveryROCm(t *testing.T) {
	t.Parallel()
	testbed.RequireRoot(t)
	rocm.Each(t, func(t *testing.T, version rocm.ROCm) {
		options, err := blas.OnROCm(version, "0")
		must(t, err)
		options.ForceProfiling = true
		job := rocm.Start(t, options)
		tr := attach(t, job.PID)
		must(t, job.Run())
		kernels := tr.stop().of("kernel").where(func(e event) bool { return strings.HasPrefix(e.Name, "Cijk_") })

		for _, s := range wantLoggedProducts(t, job, tr) {
			count := 2
			switch {
			case s.Status != nil:
				count = 0
			case s.Name == "hipblasLtMatmul" || s.Name == "rocblas_gemm_ex":
				count = 1
			}
			if len(kernels) < count {
				t.Fatalf("no kernels are left for %s", productText(s))
			}
			wantKernels(t, s, kernels[:count])
			if kernels = kernels[count:]; s.Status != nil || s.Captured {
				if s.TFLOPS != nil {
					t.Errorf("%s did not run, and has TFLOPS", productText(s))
				}
				continue
			}
			if s.Timing != "device" || s.TFLOPS == nil || s.GPU != rocm.GPUs[1].PCI() {
				t.Fatalf("%s has %q timing on %q, and TFLOPS %v", productText(s), s.Timing, s.GPU, s.TFLOPS)
			}
			want := 2 * float64(*s.Size) * float64(*s.M) * float64(*s.N) * float64(*s.K) / (float64(*s.Duration) * 1e-9) / 1e12
			if math.Abs(*s.TFLOPS/want-1) > 1e-6 {
				t.Errorf("%s has %g TFLOPS, want %g", productText(s), *s.TFLOPS, want)
			}
		}
	})
}
