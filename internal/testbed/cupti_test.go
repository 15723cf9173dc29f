package testbed

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func buildCUPTIClient(t *testing.T, source string, flags ...string) string {
	t.Helper()
	simulator, output := must(Simulator())(t), filepath.Join(t.TempDir(), "client")
	check(t, Run(Compiler(append(flags, "-O0", "-isystem", must(CUDAHeaders())(t), "-isystem", must(CUPTIHeaders())(t),
		"-o", output, Testdata("plugin", "cupti", source),
		filepath.Join(simulator, cuptiLibrary), filepath.Join(simulator, "libcuda.so.1"))...)))
	return output
}

// expectedRecord is the line that injected.cc prints, up to the end of its call's family.
func expectedRecord(work DeviceWork) string {
	kind, size := string(work.Kind), work.Bytes+uint64(work.Grid[0])
	if work.Direction == "PtoP" {
		kind = "peer_copy"
	}
	call := map[Kind]string{KindKernel: "cuLaunch", KindCopy: "cuMemcpy", KindMemset: "cuMemset"}[work.Kind]
	if work.Replayed {
		call = "cuGraphL"
	}
	return fmt.Sprint("record ", kind, " ", size, work.Start, work.End, work.StreamID, work.Correlation, work.GraphNode, " from ", call)
}

func TestAnInjectedCUPTIClient(t *testing.T) {
	options := Options{Workload: CUDA, Ranks: 1, Graphs: true, Warmup: 1, Steps: 1,
		Env: []string{"CUDA_INJECTION64_PATH=" + buildCUPTIClient(t, "injected.cc", "-shared")}}

	t.Run("gets_a_record_of_all_work", func(t *testing.T) {
		job := Start(t, options)
		check(t, job.Run())
		var want, got []string
		for _, work := range must(job.Truth(0))(t).Device {
			want = append(want, expectedRecord(work))
		}
		eventually(t, "all records have come", func() bool { return strings.Count(job.Output(), "record ") >= len(want) })
		for line := range strings.Lines(job.Output()) {
			if record, call, ok := strings.Cut(line, " from "); ok {
				got = append(got, fmt.Sprintf("%s from %.8s", record, call))
			}
		}
		slices.Sort(want)
		slices.Sort(got)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("records (-logged +delivered):\n%s", diff)
		}
		for _, kind := range []string{"kernel", "copy", "peer_copy", "memset"} {
			if !strings.Contains(job.Output(), "record "+kind) {
				t.Errorf("the job made no %s", kind)
			}
		}
	})

	t.Run("is_refused_after_another", func(t *testing.T) {
		const multipleSubscribers = 39
		options.CUPTI = CUPTITaken
		_, ranks := finished(t, options)
		if calls := ranks[0].CUPTI; len(calls) != 1 || calls[0].Result != multipleSubscribers {
			t.Errorf("CUPTI was called with %+v", calls)
		}
	})

	t.Run("does_not_load_without_cupti", func(t *testing.T) {
		options.CUPTI = CUPTIMissing
		if _, ranks := finished(t, options); len(ranks[0].CUPTI) != 0 {
			t.Errorf("CUPTI was called with %+v", ranks[0].CUPTI)
		}
	})
}

func TestOnlyAForcedFlushDeliversUnfinishedWork(t *testing.T) {
	program := exec.Command(buildCUPTIClient(t, "flushes.cc"))
	program.Env = []string{"LD_LIBRARY_PATH=" + must(Simulator())(t)}
	const want = `before cuInit: 3
held:
released: first
held again:
forced: second third(unfinished)
no memory: some dropped
disabled:
`
	if diff := cmp.Diff(want, string(must(program.Output())(t))); diff != "" {
		t.Errorf("flushes (-want +got):\n%s", diff)
	}
}
