//go:build linux

package e2e

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/ianlancetaylor/demangle"

	"github.com/gtrace/gtrace/internal/testbed"
)

// standInKernel has no host stub, like cuBLAS's own, and is looked up before the attach.
const standInKernel = "simulated_gemm"

// kernelFunction drops a name's template arguments and parameters. Where a kernel takes a lambda,
// nvcc spells those differently in the stub and in the name that it registers.
func kernelFunction(name string) string {
	function, _, _ := strings.Cut(name, "<")
	return function
}

// checkTorchKernels compares the launches with those that reached the simulated GPU.
func checkTorchKernels(t *testing.T, r torchRun, rank int) {
	type launch struct {
		Name        string
		Grid, Block [3]uint32
	}
	truth, err := r.TruthAfterGate(rank)
	must(t, err)
	ran, seen := map[launch]int{}, map[launch]int{}
	for _, work := range truth.Device {
		if work.Kind == testbed.KindKernel {
			ran[launch{kernelFunction(demangle.Filter(work.Name)), work.Grid, work.Block}]++
		}
	}
	for _, e := range r.eventsOf(t, rank, "kernel") {
		name := kernelFunction(e.Name)
		if e.NamedBy == "gemm" {
			name = standInKernel
		}
		seen[launch{name, e.Grid, e.Block}]++
	}
	if diff := gocmp.Diff(ran, seen); diff != "" {
		t.Errorf("launches (-ran +seen):\n%s", diff)
	}
}

// checkTorchProducts compares gemm events with what cuBLAS was asked for.
func checkTorchProducts(t *testing.T, r torchRun, rank int) {
	type product struct {
		API, DType, Trans string
		Batch, M, N, K    int
	}
	truth, err := r.TruthAfterGate(rank)
	must(t, err)
	calls := truth.Of(testbed.KindGEMM)
	slices.SortFunc(calls, func(a, b testbed.Call) int { return cmp.Compare(a.Before, b.Before) })
	var asked, seen []product
	for _, c := range calls {
		asked = append(asked, product{c.API, c.DType, c.Trans, c.Batch, c.M, c.N, c.K})
	}
	launches := map[uint64]string{}
	for _, e := range r.eventsOf(t, rank, "kernel") {
		launches[e.Launch] = e.NamedBy
	}
	events := r.eventsOf(t, rank, "gemm")
	for _, e := range events {
		seen = append(seen, product{e.Name, e.DType, e.Trans, e.Products, e.M, e.N, e.K})
		if launches[e.Launch] != "gemm" {
			t.Errorf("%s is linked to launch %d, which is not cuBLAS's", e.Name, e.Launch)
		}
	}
	if diff := gocmp.Diff(asked, seen); diff != "" {
		t.Fatalf("products (-asked +seen):\n%s", diff)
	}

	// A step begins with Linear(80, 512) on 4 x 96 tokens.
	if want := (product{"cublasLtMatmul", "bfloat16", "TN", 1, 512, 4 * 96, 80}); seen[0] != want {
		t.Errorf("the first product is %+v, want %+v", seen[0], want)
	}
	if got, want := r.scriptCaller(events[0]), r.scriptLine(t, "self.embed(inputs)"); got != want {
		t.Errorf("the first product comes from %q, want %s", got, want)
	}
}
