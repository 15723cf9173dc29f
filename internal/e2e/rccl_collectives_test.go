//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

// An rcclBuild is one shape of the stand-in for RCCL.
type rcclBuild struct {
	version         int
	stripped, msccl bool
	detail          string
}

func (b rcclBuild) start(t *testing.T) *rocm.Job {
	t.Helper()
	testbed.RequireRoot(t)
	version, err := rocm.Install(rocm.DefaultVersion)
	must(t, err)
	library := rocm.Program{Name: "librccl.so.1", Sources: []string{"rccl/lib/*.hip"}, Flags: []string{
		fmt.Sprint("-DRCCL_VERSION=", b.version), "-O3", "-g", "-fvisibility=hidden", "-Xclang", "-main-file-name", "-Xclang", "enqueue.cc",
	}}
	if b.stripped {
		library.Link = []string{"-s"}
	}
	path, err := version.Build(library)
	must(t, err)
	program, err := version.Build(rocm.Program{Name: "rccl-job", Sources: []string{"rccl/job/*.hip"}, Link: []string{path}})
	must(t, err)
	options := rocm.Options{ROCm: version, Command: []string{program}}
	if b.msccl {
		options.Env = []string{"RCCL_MSCCL_ENABLE=1"}
	}
	return rocm.Start(t, options)
}

// calls returns what a rank of the job calls. The stand-in's kernels are as wide as their first call's count.
func (b rcclBuild) calls(rank int) []string {
	const generic, msccl = "ncclDevKernel_Generic(Work)", "mscclKernel_Sum_half_LL_false(Work)"
	halves := [2]string{generic + " 30", generic + " 30"}
	if b.msccl {
		halves = [2]string{msccl + " 30", msccl + " 31"}
	}
	return []string{
		"AllReduce count=10 float32 bytes=40 max in " + generic + " 10",
		"Broadcast count=11 float8e4m3 bytes=11 root=1 in " + generic + " 11",
		"AlltoAll count=12 float16 bytes=24 in " + generic + " 12",
		"Gather count=13 int8 bytes=13 root=1 in " + generic + " 13",
		"AlltoAllv float32 in " + generic + " 14",
		fmt.Sprintf("Send count=20 int8 bytes=20 peer=%d in %s 20", 1-rank, generic),
		fmt.Sprintf("Recv count=20 int8 bytes=20 peer=%d in %s 20", 1-rank, generic),
		"AlltoAll count=21 int8 bytes=21 in " + generic + " 20",
		"AllReduce count=30 float16 bytes=60 sum in " + halves[0],
		"AllReduce count=31 float16 bytes=62 sum in " + halves[1],
		"AllReduce count=40 float16 bytes=80 sum in " + generic + " 40",
		"AllReduce count=41 float32 bytes=164 sum in " + generic + " 40",
		"AllReduce count=50 float32 bytes=200 sum",
		"AllReduce count=60 float32 bytes=240 sum in " + generic + " 60",
	}
}

func rcclCallText(e event, kernels events) string {
	text := e.Name
	if e.Count != nil {
		text += fmt.Sprint(" count=", *e.Count)
	}
	text += " " + e.DType
	if e.Bytes != nil {
		text += fmt.Sprint(" bytes=", *e.Bytes)
	}
	if e.Root != nil {
		text += fmt.Sprint(" root=", *e.Root)
	}
	if e.Peer != nil {
		text += fmt.Sprint(" peer=", *e.Peer)
	}
	text = strings.TrimSpace(text + " " + e.Op)
	for _, kernel := range kernels.where(func(k event) bool { return e.Launch != 0 && k.Launch == e.Launch }) {
		text += fmt.Sprintf(" in %s %d", e.Kernel, kernel.Grid[0])
		if kernel.Name != e.Kernel || kernel.GPU != e.GPU || kernel.Stream != e.Stream || e.Start == nil ||
			fieldText(kernel.Start) != fieldText(e.Start) || fieldText(kernel.Duration) != fieldText(e.Duration) {
			text += fmt.Sprintf(", but the kernel is %+v and the call %+v", kernel, e)
		}
	}
	return text
}

func TestRCCLCollectivesAreLinkedToTheirDispatches(t *testing.T) {
	t.Parallel()
	for name, build := range map[string]rcclBuild{
		"table":             {version: 22105, detail: "RCCL 2.21.5, layout from its debug information"},
		"table_msccl":       {version: 22105, msccl: true, detail: "RCCL 2.21.5, layout from its debug information"},
		"table_stripped":    {version: 22105, stripped: true, msccl: true, detail: "RCCL 2.21.5, layout from its accessors"},
		"hashless_stripped": {version: 21701, stripped: true, detail: "RCCL 2.17.1, layout from its accessors"},
	} {
		t.Run(name, func(t *testing.T) {
			job := build.start(t)
			report := runWell(t, gtraceIn(t.TempDir(), "check", "-p", strconv.Itoa(job.PID))).stdout
			if wantPhrases(t, report, "RCCL /", build.detail); strings.Contains(report, "NCCL") {
				t.Errorf("check speaks of NCCL:\n%s", report)
			}
			tr := attach(t, job.PID)
			must(t, job.Run())
			all := tr.stop()

			for rank := range 2 {
				var got []string
				for _, e := range all.of("collective").where(func(e event) bool { return fieldText(e.Rank) == fieldText(rank) }) {
					got = append(got, rcclCallText(e, all.of("kernel")))
					checkRCCLCommunicator(t, e, build)
				}
				if diff := cmp.Diff(build.calls(rank), got); diff != "" {
					t.Errorf("calls of rank %d (-want +got):\n%s", rank, diff)
				}
			}
			if calls, groups := all.of("collective"), all.of("group"); len(calls) != 2*len(build.calls(0)) || len(groups) != 7 {
				t.Errorf("%d calls and %d groups, want %d and 7", len(calls), len(groups), 2*len(build.calls(0)))
			}
			own := all.of("kernel").where(func(e event) bool { return e.Name == "own_kernel()" })
			if len(own) != 2 || slices.ContainsFunc(own, func(e event) bool { return e.Captured }) {
				t.Errorf("the kernels after the captures: %+v", own)
			}
			if !build.stripped {
				checkRCCLMatches(t, all)
			}
		})
	}
}

func checkRCCLCommunicator(t *testing.T, e event, build rcclBuild) {
	t.Helper()
	const format = "hash %q, %s ranks on %s nodes, device %s at %q"
	hash, gpu := "1234abcd5678ef90", rocm.GPUs[*e.Rank].PCI()
	if build.version < 21800 {
		hash = ""
	}
	if e.Launch == 0 && e.GPU == "" && build.stripped {
		gpu = "" // only a dispatch tells
	}
	got := fmt.Sprintf(format, e.Comm, fieldText(e.NRanks), fieldText(e.NNodes), fieldText(e.Device), e.GPU)
	if want := fmt.Sprintf(format, hash, fieldText(2), fieldText(onlyIf(!build.stripped, 1)), fieldText(e.Rank), gpu); got != want {
		t.Errorf("%s has %s, want %s", e.Name, got, want)
	}
}

// checkRCCLMatches wants each call that ran to be matched with one on the other rank.
func checkRCCLMatches(t *testing.T, all events) {
	t.Helper()
	ran := all.of("collective").where(func(e event) bool { return e.Launch != 0 })
	for match, calls := range groupedBy(ran, func(e event) string { return e.Match }) {
		if match == "" || len(calls) != 2 || *calls[0].Rank == *calls[1].Rank || fieldText(calls[0].Count) != fieldText(calls[1].Count) {
			t.Errorf("match %q has %d calls, the first a %s of %s", match, len(calls), calls[0].Name, fieldText(calls[0].Count))
		}
	}
}
