//go:build linux

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

// A profilerEvent is an activity or a sample.
type profilerEvent struct {
	event
	Work          string
	Offset, Cycle *uint64
	ShaderEngine  *uint64 `json:"shader_engine"`
}

// startProfilerJob starts the job with stand-ins that have the layouts of one ROCm release, such as 507.
func startProfilerJob(t *testing.T, way string, layouts int, libraryFlags ...string) *rocm.Job {
	t.Helper()
	testbed.RequireRoot(t)
	// The job takes its records from HIP by a hook that 5.2 lacks.
	version, err := rocm.Install(rocm.DefaultVersion)
	must(t, err)
	flags := []string{fmt.Sprint("-DROCM_VERSION=", layouts)}
	tracer, err := rocm.Build(rocm.Program{Name: "libroctracer64.so.4", Sources: []string{"rocprofiler/lib/roctracer.cc"}, Flags: flags})
	must(t, err)
	profiler, err := rocm.Build(rocm.Program{
		Name: "librocprofiler64.so.2", Sources: []string{"rocprofiler/lib/rocprofiler.cc"},
		Flags: slices.Concat(flags, libraryFlags), Link: []string{"-s"},
	})
	must(t, err)
	program, err := version.Build(rocm.Program{
		Name: "profiler-job", Sources: []string{"rocprofiler/job/*.cc", "rocprofiler/job/*.hip"}, Flags: flags, Link: []string{tracer, profiler},
	})
	must(t, err)
	return rocm.Start(t, rocm.Options{ROCm: version, Command: []string{program, way}})
}

func traceProfilerJob(t *testing.T, job *rocm.Job) map[string][]profilerEvent {
	t.Helper()
	tr := attach(t, job.PID)
	must(t, job.Run())
	must(t, tr.Stop())
	var all []profilerEvent
	for line := range bytes.Lines(contentOf(t, tr.path(eventsFile))) {
		var e profilerEvent
		must(t, json.Unmarshal(line, &e))
		all = append(all, e)
	}
	return groupedBy(all, func(e profilerEvent) string { return e.Kind })
}

func TestProfilersRecordsEqualTheEmulatorsLog(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		way                    string
		layouts                int
		named, sized, hasCycle bool
	}{
		{"pool", 603, true, true, true},
		{"buffer", 603, true, false, false},
		{"buffer", 506, false, false, false},
		{"dispatches", 603, true, false, false},
	} {
		t.Run(fmt.Sprint(c.way, "_", c.layouts), func(t *testing.T) {
			job := startProfilerJob(t, c.way, c.layouts)
			byKind := traceProfilerJob(t, job)
			truth, err := job.TruthAfterGate()
			must(t, err)
			activities := byKind["activity"]
			if len(activities) != 5 || slices.ContainsFunc(activities, func(e profilerEvent) bool { return e.Timing != "device" }) {
				t.Fatalf("want 5 activities with device spans, got %+v", activities)
			}
			slices.SortFunc(activities, func(a, b profilerEvent) int { return int(*a.Start - *b.Start) })
			checkProfiledKernels(t, activities[1:4], truth, c.named)
			checkProfiledCopy(t, activities[0], "HtoD", onlyIf(c.sized, 1<<20))
			checkProfiledCopy(t, activities[4], "DtoH", onlyIf(c.sized, 1<<19))
			checkProfiledSamples(t, byKind["pc_sample"], c.hasCycle)
			if sample := byKind["pc_sample"][0]; !c.hasCycle && sample.Time != *activities[1].Start {
				t.Errorf("a sample is at %d, and its record says %d", sample.Time, *activities[1].Start)
			}
		})
	}
}

func checkProfiledKernels(t *testing.T, got []profilerEvent, truth rocm.Truth, named bool) {
	t.Helper()
	kernels := thoseThat(truth.Kernels(), func(p rocm.Packet) bool { return !strings.HasPrefix(p.Name, "__amd_rocclr") })
	if len(kernels) != len(got) {
		t.Fatalf("the emulator ran %+v", kernels)
	}
	// The times have been through ROCr's fit of the GPU's clock, and the start through two clock pairs.
	const startError, durationError = 200 * time.Microsecond, 5 * time.Microsecond
	for i, e := range got {
		want := kernels[i]
		if !named {
			want.Name = "unknown kernel"
		}
		if e.Work != "kernel" || e.Name != want.Name || time.Duration(*e.Start-want.Start.Unix()).Abs() > startError ||
			(time.Duration(*e.Duration)-want.Duration()).Abs() > durationError {
			t.Errorf("%s %s ran from %d for %d ns, want %s from %d for %d", e.Work, e.Name, *e.Start, *e.Duration,
				want.Name, want.Start.Unix(), want.Duration())
		}
	}
}

func checkProfiledCopy(t *testing.T, e profilerEvent, direction string, size any) {
	t.Helper()
	if e.Work != "copy" || e.Direction != direction || fieldText(e.Bytes) != fieldText(size) {
		t.Errorf("got %s %s of %s bytes, want a copy %s of %s", e.Work, e.Direction, fieldText(e.Bytes), direction, fieldText(size))
	}
}

func checkProfiledSamples(t *testing.T, samples []profilerEvent, hasCycle bool) {
	t.Helper()
	const format = "engine %s, cycle %s: %s + %s, in the job: %t"
	var got, want []string
	for _, e := range samples {
		got = append(got, fmt.Sprintf(format, fieldText(e.ShaderEngine), fieldText(e.Cycle), e.Name, fieldText(e.Offset),
			strings.Contains(e.CodeObject, "/profiler-job#")))
	}
	for i, s := range []struct {
		kernel string
		offset any
	}{{"forward(Work, float*)", 0}, {"forward(Work, float*)", 8}, {"backward(Work, float*)", 4}, {"unknown kernel", nil}} {
		want = append(want, fmt.Sprintf(format, fieldText(i), fieldText(onlyIf(hasCycle, 1000*(i+1))), s.kernel, fieldText(s.offset), s.offset != nil))
	}
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("samples (-want +got):\n%s", diff)
	}
}

func TestSamplesAreTakenFromACallbackSetBeforeTheAttach(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		way   string
		flags []string
	}{
		"hidden":                          {"callback", []string{"-fvisibility=hidden"}},
		"through_the_GOT_and_into_a_pool": {"callback-and-pool", nil},
	} {
		t.Run(name, func(t *testing.T) {
			checkProfiledSamples(t, traceProfilerJob(t, startProfilerJob(t, c.way, 603, c.flags...))["pc_sample"], true)
		})
	}
}

func TestSamplesOfACallbackSetDuringTheTraceReachTheProfile(t *testing.T) {
	t.Parallel()
	job := startProfilerJob(t, "new-callback", 603)
	tr := attach(t, job.PID, "-o", "gpu.pb.gz")
	must(t, job.Go())
	pollUntil(t, "a round of samples", func() bool { return len(eventsSoFar(t, tr.path(captureFile)).of("pc_sample")) >= 4 })
	must(t, tr.Stop())
	wantPhrases(t, goToolPprof(t, "-top", "-sample_index=pc_samples", tr.path("gpu.pb.gz")), "forward", "backward")
}

func TestCheckSaysWhyTheActivityCallbackIsNotProbed(t *testing.T) {
	t.Parallel()
	for phrase, job := range map[string]*rocm.Job{
		"does not show where rocprofiler keeps its callback": startProfilerJob(t, "callback", 603, "-O0"),
		"no tool had given InitActivityCallback a callback":  startProfilerJob(t, "pool", 603),
	} {
		report := runWell(t, gtraceIn(t.TempDir(), "check", "-p", strconv.Itoa(job.PID))).stdout
		wantPhrases(t, report, "roctracer", phrase)
	}
}
