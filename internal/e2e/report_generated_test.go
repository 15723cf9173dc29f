//go:build linux

package e2e

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed/generated"
)

type delays = map[int]time.Duration

const pause = 20 * time.Millisecond

func generate(t *testing.T, job generated.Job) string {
	t.Helper()
	folder := t.TempDir()
	must(t, job.Write(folder))
	return folder
}

func eachWayToRun(t *testing.T, test func(*testing.T, generated.Job)) {
	for name, sync := range map[string]generated.Sync{"each step": generated.EachStep, "mid-step": generated.MidStep, "ahead": generated.Ahead} {
		for _, device := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/device=%t", name, device), func(t *testing.T) {
				test(t, generated.Job{Ranks: 8, Steps: 100, Sync: sync, Device: device})
			})
		}
	}
}

func expectAbout(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if math.Abs(got-want) > tolerance*math.Abs(want) {
		t.Errorf("%s is %g, want about %g", what, got, want)
	}
}

func TestGeneratedStragglerIsBlamedAndNotThoseItBlocks(t *testing.T) {
	t.Parallel()
	eachWayToRun(t, func(t *testing.T, job generated.Job) {
		analysisOf(t, generate(t, job)).expectHealthy(t)
		job.Pause = delays{5: pause}
		a := analysisOf(t, generate(t, job))
		if len(a.Findings) == 0 || a.Findings[0].Kind != "straggler" {
			t.Fatal(a.text(t))
		}
		// A host that waits only for old work never shows that its GPU has run dry.
		cause := map[bool]string{false: "host", true: "unknown"}[job.Sync == generated.Ahead && !job.Device]
		a.expectFault(t, "straggler", cause, 5)
		if job.Sync != generated.Ahead {
			expectAbout(t, "the time held up", float64(a.Latecomers[0].HeldUp), float64(99*pause), 0.02)
		}
	})
}

func TestGeneratedSlowKernelAndLinkNeedDeviceTimes(t *testing.T) {
	t.Parallel()
	eachWayToRun(t, func(t *testing.T, job generated.Job) {
		slowKernel, slowLink := job, job
		slowKernel.Slow, slowLink.SlowLink = delays{2: 3 * time.Millisecond}, delays{3: 2 * time.Millisecond}
		kernel, link := analysisOf(t, generate(t, slowKernel)), analysisOf(t, generate(t, slowLink))
		if job.Device {
			if f := kernel.expectFault(t, "straggler", "slow_kernel", 2); !strings.Contains(f.Message, generated.Kernel) {
				t.Errorf("the kernel is not named: %s", f.Message)
			}
			link.expectFault(t, "slow_link", "", 1, 3, 5, 7)
			return
		}
		kernel.expectHealthy(t)
		link.expectHealthy(t)
		if !kernel.cannotTell("kernels") || !link.cannotTell("links") || kernel.GPUTime != nil || link.Bandwidths != nil {
			t.Error(kernel.text(t))
		}
	})
}

func TestLateCallsThatTheQueueHidesAreNoFinding(t *testing.T) {
	t.Parallel()
	for _, device := range []bool{false, true} {
		// The GPU takes 5 ms for a step, so a host that needs 4 still keeps it fed.
		job := generated.Job{Steps: 200, Sync: generated.Ahead, Device: device, Pause: delays{1: 4 * time.Millisecond}}
		analysisOf(t, generate(t, job)).expectHealthy(t)
	}
}

func TestReportMeasuresStepsAndGPUTime(t *testing.T) {
	t.Parallel()
	const layers = 4
	idle := 5 * time.Millisecond
	a := analysisOf(t, generate(t, generated.Job{Steps: 100, Layers: layers, Device: true, Pause: delays{0: idle, 1: idle, 2: idle, 3: idle}}))
	a.expectFault(t, "idle", "host", 0, 1, 2, 3)
	compute, transfers := layers*generated.KernelTime, (layers+1)*generated.TransferTime
	step := float64(idle + compute + transfers)
	expectAbout(t, "a step", float64(a.Step.Mean), step, 0.03)
	expectAbout(t, "the idle share", float64(a.GPUTime.Idle)/float64(a.GPUTime.Duration), float64(idle)/step, 0.03)
	expectAbout(t, "the computing share", float64(a.GPUTime.Compute)/float64(a.GPUTime.Duration), float64(compute)/step, 0.03)
	expectAbout(t, "the bandwidth", a.Bandwidths[0].Transfer, generated.Bytes/float64(generated.TransferTime), 0.03)
}

func TestClocksThatDifferAndDriftDoNotMoveTheBlame(t *testing.T) {
	t.Parallel()
	eachWayToRun(t, func(t *testing.T, job generated.Job) {
		for _, late := range []int{1, 6} {
			for _, ahead := range []time.Duration{2 * time.Second, -3 * time.Hour} {
				job.PerHost, job.Pause, job.Clocks = 4, delays{late: pause}, map[int]generated.Clock{1: {Ahead: ahead, PPM: 400}}
				folder := generate(t, job)
				a := analysisOf(t, folder)
				if len(a.Findings) != 1 || !slices.Equal(a.Findings[0].Ranks, []int{late}) || len(a.Clocks) != 2 {
					t.Fatalf("rank %d is late, and node1 %v ahead:\n%s", late, ahead, a.text(t))
				}
				// In the middle of the trace the drift has added this.
				step := pause + 4*generated.KernelTime + 5*generated.TransferTime
				if job.Sync == generated.Ahead {
					step = pause
				}
				c, gained := a.Clocks[1], float64(step)*float64(job.Steps)/2*400e-6
				if off := math.Abs(float64(c.Offset) + float64(ahead) + gained); c.Error == nil || off > float64(*c.Error)+0.2*gained {
					t.Errorf("the clock is off by %.0f ns:\n%s", off, a.text(t))
				}
				if job.Device {
					expectAbout(t, "the drift", c.Drift, -400, 0.02)
				}
			}
		}
	})
}

func TestAlignmentKeepsAStragglerThatIsAWholeMachine(t *testing.T) {
	t.Parallel()
	for _, device := range []bool{false, true} {
		job := generated.Job{PerHost: 2, Device: device, Pause: delays{2: pause, 3: pause}, Clocks: map[int]generated.Clock{1: {Ahead: -2 * time.Second}}}
		analysisOf(t, generate(t, job)).expectFault(t, "straggler", "host", 2, 3)
	}
}

func TestExportMergesMachinesOnOneClock(t *testing.T) {
	t.Parallel()
	folder := generate(t, generated.Job{PerHost: 2, Device: true, Pause: delays{3: pause}, Clocks: map[int]generated.Clock{1: {Ahead: 2 * time.Second, PPM: 300}}})
	spread := func(flags ...string) (worst int64) {
		r := run(t, exec.Command(gtrace, append([]string{"export", folder, "-o", "jsonl=-"}, flags...)...))
		ends := map[string]int64{}
		for _, e := range parseEvents(t, []byte(r.stdout)).of("collective") {
			if other, seen := ends[e.Match]; seen {
				worst = max(worst, abs(*e.Start+*e.Duration-other))
			}
			ends[e.Match] = *e.Start + *e.Duration
		}
		if len(ends) != 40*(2*4+2) {
			t.Fatalf("%d collectives: %v", len(ends), r.stderr)
		}
		return worst
	}
	if aligned, raw := spread(), spread("--wall-time"); aligned > int64(20*time.Microsecond) || raw < int64(2*time.Second) {
		t.Errorf("a collective's ends lie %d ns apart, and %d by wall time", aligned, raw)
	}
}

func TestMissingRanksAreNamedAndTheirVictimsNotBlamed(t *testing.T) {
	t.Parallel()
	eachWayToRun(t, func(t *testing.T, job generated.Job) {
		job.PerHost, job.Pause = 1, delays{5: pause}
		folder := generate(t, job)
		path := func(host int) string { return filepath.Join(folder, fmt.Sprintf("node%d.gtrace", host)) }
		must(t, os.Rename(path(5), filepath.Join(t.TempDir(), "aside")))
		a := analysisOf(t, folder)
		if a.expectHealthy(t); !slices.Equal(a.MissingRanks, []int{5}) {
			t.Errorf("missing: %v", a.MissingRanks)
		}

		folder = generate(t, job)
		must(t, os.Remove(path(0)))
		must(t, os.Rename(path(5), filepath.Join(folder, "renamed")))
		info, err := os.Stat(path(3))
		must(t, err)
		must(t, os.Truncate(path(3), info.Size()/2))
		if a = analysisOf(t, folder); len(a.Findings) != 1 || !slices.Equal(a.Findings[0].Ranks, []int{5}) || !slices.Equal(a.MissingRanks, []int{0}) {
			t.Error(a.text(t))
		}
	})
}

func TestTimeBetweenTwoCapturesOfAJobDoesNotCount(t *testing.T) {
	t.Parallel()
	folder := generate(t, generated.Job{Pause: delays{2: pause}})
	once := analysisOf(t, folder)
	later := generate(t, generated.Job{Pause: delays{2: pause}, FirstSeq: 1e6})
	must(t, generated.Skew(filepath.Join(later, "node0.gtrace"), generated.Clock{Ahead: time.Hour}))
	twice := analysisOf(t, folder, later)
	twice.expectFault(t, "straggler", "host", 2)
	expectAbout(t, "the collectives", float64(twice.Latecomers[0].Collectives), 2*float64(once.Latecomers[0].Collectives), 0)
	expectAbout(t, "the step", float64(twice.Step.Mean), float64(once.Step.Mean), 0.05)
	expectAbout(t, "the share of waiting", twice.Ranks[0].WaitShare, once.Ranks[0].WaitShare, 0.01)
}
