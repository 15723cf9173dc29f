//go:build linux

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/blas"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

// A shaped is a gemm or an attention.
type shaped struct {
	event
	M, N, K, LDA, LDB, LDC, Algorithm *int64
	Trans, Groups                     string
	Heads                             int
	Backward                          bool
	TFLOPS                            *float64

	Size            *int64   `json:"batch"`
	StrideA         *int64   `json:"stride_a"`
	StrideB         *int64   `json:"stride_b"`
	StrideC         *int64   `json:"stride_c"`
	QueryLength     int      `json:"query_length"`
	KeyLength       int      `json:"key_length"`
	HeadSize        int      `json:"head_size"`
	VariableLengths bool     `json:"variable_lengths"`
	Callers         []string `json:"stack"`
}

// shapes returns the events of a kind in the order of their calls.
func (tr *trace) shapes(kind string) (all []shaped) {
	tr.t.Helper()
	jsonl, err := os.ReadFile(tr.path(eventsFile))
	must(tr.t, err)
	for line := range bytes.Lines(jsonl) {
		var s shaped
		if must(tr.t, json.Unmarshal(line, &s)); s.Kind == kind {
			all = append(all, s)
		}
	}
	slices.SortStableFunc(all, func(a, b shaped) int { return int(a.Time - b.Time) })
	return all
}

// productText writes a gemm as testdata/blas/common/problem.h does.
func productText(s shaped) string {
	numbers := func(label, separator string, values ...*int64) string {
		var known []string
		for _, v := range values {
			if v != nil {
				known = append(known, fmt.Sprint(*v))
			}
		}
		if len(known) == 0 {
			return ""
		}
		return label + strings.Join(known, separator)
	}
	words := []string{
		s.Name, s.DType, s.Trans, numbers("", "x", s.Size, s.M, s.N, s.K), s.Groups, numbers("ld=", ",", s.LDA, s.LDB, s.LDC),
		numbers("strides=", ",", s.StrideA, s.StrideB, s.StrideC), numbers("algorithm=", "", s.Algorithm), numbers("status=", "", s.Status),
	}
	if s.Captured {
		words = append(words, "captured")
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

// wantLoggedProducts compares the gemms with what the job says it passed, and returns them.
func wantLoggedProducts(t *testing.T, job *rocm.Job, tr *trace) []shaped {
	t.Helper()
	products := tr.shapes("gemm")
	var got []string
	for _, s := range products {
		got = append(got, productText(s))
	}
	if diff := cmp.Diff(blas.Logged(job), got); diff != "" || len(got) == 0 {
		t.Errorf("%d products (-want +got):\n%s", len(got), diff)
	}
	return products
}

func TestShapesAreReadFromEveryFunctionOfNVIDIAsLibraries(t *testing.T) {
	t.Parallel()
	testbed.RequireRoot(t)
	for _, version := range blas.CuBLASVersions {
		t.Run(version, func(t *testing.T) {
			options, err := blas.RealCuBLAS(version)
			must(t, err)
			job := rocm.Start(t, options)
			report := runWell(t, gtraceIn(t.TempDir(), "check", "-p", strconv.Itoa(job.PID))).stdout
			tr := attach(t, job.PID)
			must(t, job.Run())
			all := tr.stop()

			called := map[string]bool{}
			for _, s := range wantLoggedProducts(t, job, tr) {
				if called[s.Name] = true; s.Launch != 0 || s.Start != nil || s.Count == nil || *s.Count != 0 {
					t.Errorf("%s launched nothing, but is %+v", s.Name, s.event)
				}
			}
			// The job has called all that are probed, one of them cuBLASLt's.
			if wantPhrases(t, report, fmt.Sprintf(" %d functions", len(called)-1), "cuBLASLt"); t.Failed() {
				return
			}
			if !slices.ContainsFunc(all.of("note"), func(e event) bool { return e.Name == "matmul_descriptors" }) {
				t.Errorf("no note on the descriptors that disagree: %+v", all.of("note"))
			}
		})
	}
}

func TestDescriptorsOfAnUnknownReleaseAreNotRead(t *testing.T) {
	t.Parallel()
	testbed.RequireRoot(t)
	version, err := rocm.Install(rocm.DefaultVersion)
	must(t, err)
	options, err := blas.OnROCm(version, "99")
	must(t, err)
	job := rocm.Start(t, options)
	tr := attach(t, job.PID)
	must(t, job.Run())
	notes := tr.stop().of("note")

	var got []string
	for _, s := range tr.shapes("gemm") {
		if s.Name == "hipblasLtMatmul" {
			got = append(got, productText(s)+", kernels: "+fieldText(s.Count))
		}
	}
	if diff := cmp.Diff(slices.Repeat([]string{"hipblasLtMatmul, kernels: 1"}, 2), got); diff != "" {
		t.Errorf("products (-want +got):\n%s", diff)
	}
	if !slices.ContainsFunc(notes, func(e event) bool { return e.Name == "matmul_layout_unknown" }) {
		t.Errorf("no note on the layout: %+v", notes)
	}
}
