//go:build linux

package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/intel"
	"github.com/gtrace/gtrace/internal/testbed/traceproc"
)

// A contextRun is one stretch of a context, with its counters by gtrace's names.
type contextRun struct {
	VGPU   string
	Start  int64
	Values map[string]float64
}

func runsByIntelsReader(t *testing.T, path string) (runs []contextRun) {
	names := map[string]string{"GpuTime": "gpu_time", "GpuBusy": "gpu_busy", "EuActive": "eu_active", "EuStall": "eu_stall", "AvgGpuCoreFrequency": "frequency"}
	for _, stage := range []string{"Vs", "Hs", "Ds", "Cs", "Gs", "Ps"} {
		names[stage+"Threads"] = "threads_dispatched"
	}
	var wanted []string
	for name := range names {
		wanted = append(wanted, name)
	}
	for line := range strings.Lines(runWell(t, exec.Command("i915-perf-reader", "-c", strings.Join(wanted, ","), path)).stdout) {
		var start int64
		name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		if _, err := fmt.Sscanf(line, "Time: CPU=0x%x", &start); err == nil {
			runs = append(runs, contextRun{Start: start, Values: map[string]float64{}})
		} else if id, ok := strings.CutPrefix(name, "hw_id="); ok {
			runs[len(runs)-1].VGPU = strings.Replace(id, "0xffffffff (idle)", "idle", 1)
		} else if names[name] != "" {
			number, err := strconv.ParseFloat(value, 64)
			must(t, err)
			if names[name] == "frequency" {
				number /= 1e6
			}
			runs[len(runs)-1].Values[names[name]] += number
		}
	}
	return runs
}

func exportedReadings(t *testing.T, arguments ...string) readings {
	t.Helper()
	return parseReadings(t, []byte(runWell(t, gtraceIn("", append([]string{"export", "-o", "jsonl=-"}, arguments...)...)).stdout))
}

// runsAmong leaves out the zeros between a context's runs.
func runsAmong(all readings, global bool) (runs []contextRun) {
	values := map[string]float64{}
	for _, r := range all {
		if r.Kind == "counter" && (r.VGPU == "global") == global {
			if values[r.Name] = r.Value; r.Name != "gpu_time" {
				continue
			} else if r.Value > 0 {
				runs = append(runs, contextRun{r.VGPU, r.Time, values})
			}
			values = map[string]float64{}
		}
	}
	return runs
}

// randomRecording has runs of up to 0.2 s, through several wraps of the clock count.
func randomRecording(g intel.GPU, seed uint64) []byte {
	random, u := rand.New(rand.NewPCG(seed, 1)), g.NewUnit(seed)
	file := slices.Concat(u.Header("RenderBasic"), u.ClockPair())
	contexts := []uint32{0x21, 0x121, 0x1fff21, 0, intel.NoContext}
	for run := range 150 {
		context := contexts[(run+random.IntN(2)*(run%2)*2)%len(contexts)]
		for range 1 + random.IntN(4) {
			ticks := g.TimestampHz/1000 + random.Uint64N(g.TimestampHz/20)
			clocks := ticks * (300e6 + random.Uint64N(1e9)) / g.TimestampHz
			active := random.Uint64N(clocks * uint64(g.EUs))
			file = append(file, u.Run(intel.Step{
				Context: context, Stale: random.IntN(10) == 0, Ticks: uint32(ticks), Clocks: uint32(clocks), Busy: random.Uint64N(clocks),
				Active: active, Stall: random.Uint64N(clocks*uint64(g.EUs) - active), Threads: random.Uint64N(1 << 20),
			})...)
		}
		if run%20 == 0 {
			file = append(file, u.ClockPair()...)
		}
	}
	return append(file, u.End()...)
}

func TestIntelRecordingsGiveTheValuesOfIntelsReader(t *testing.T) {
	must(t, testbed.Need("i915-perf-reader", "intel-gpu-tools"))
	// The reader divides in integers, and prints six decimals.
	nearly := cmp.Options{
		cmp.Comparer(func(a, b float64) bool { return math.Abs(a-b) < 0.002 }),
		cmp.Comparer(func(a, b int64) bool { return max(a-b, b-a) <= 2 }),
	}
	for _, g := range intel.GPUs {
		for seed := range uint64(3) {
			t.Run(fmt.Sprint(g.Name, seed), func(t *testing.T) {
				path := putFile(t, t.TempDir(), "any name", randomRecording(g, seed))
				want, all := runsByIntelsReader(t, path), exportedReadings(t, path)
				if diff := cmp.Diff(want, runsAmong(all, false), nearly); diff != "" || len(want) < 100 {
					t.Fatalf("%d runs (-i915-perf-reader +gtrace):\n%.3000s", len(want), diff)
				}
				for i := range want {
					want[i].VGPU = "global"
				}
				if diff := cmp.Diff(want, runsAmong(all, true), nearly); diff != "" {
					t.Errorf("global (-i915-perf-reader +gtrace):\n%.3000s", diff)
				}
			})
		}
	}
}

func smallRecording() []byte {
	g := intel.Skylake
	return g.NewUnit(1).Record(g.Shares(0x21, 2, 80, 50, 25), g.Shares(0x121, 2, 40, 10, 20), g.Shares(intel.NoContext, 1, 0, 0, 0),
		g.Shares(0x21, 1, 100, 75, 10), g.Shares(5, 1, 30, 0, 0))
}

func TestIntelRecordingIsCutByVGPU(t *testing.T) {
	dir, tree := t.TempDir(), newGVTTree(t, intel.Skylake)
	putFile(t, dir, "deep/i915_perf.record", smallRecording())
	tree.addVGPU(1, "33")
	tree.addVGPU(2, "289")
	first := map[string][]float64{"1": {80, 0, 100, 0}}
	for flags, want := range map[string]map[string][]float64{
		"--vgpu 0X021":                       {"0x21": {80, 0, 100, 0}},
		"--vgpu Global":                      {"global": {80, 40, 0, 100, 30}},
		"--vgpu 1 --sysfs":                   first,
		"--vgpu 0x21 --sysfs":                first,
		"--vgpu " + vgpuUUID(1) + " --sysfs": first,
		"--vgpu all --sysfs": {
			"1": first["1"], "2": {0, 40, 0}, "0x5": {0, 30}, "idle": {0, 0, 0}, "global": {80, 40, 0, 100, 30},
		},
	} {
		arguments := append([]string{dir}, strings.Fields(flags)...)
		if strings.HasSuffix(flags, "--sysfs") {
			arguments = append(arguments, tree.root)
		}
		got := map[string][]float64{}
		for _, r := range exportedReadings(t, arguments...) {
			if r.Name == "gpu_busy" {
				got[r.VGPU] = append(got[r.VGPU], r.Value)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", flags, diff)
		}
	}
	export := func(arguments ...string) *exec.Cmd {
		return gtraceIn(dir, append([]string{"export", "deep", "-o", "out.csv"}, arguments...)...)
	}
	wantRefusal(t, export("--vgpu", "7", "--sysfs", tree.root), 2, "vGPU 7", "0x5, 1, 2, global, idle")
	wantRefusal(t, export("--vgpu", "1", "--sysfs", t.TempDir()), 2, "0x121, 0x21, 0x5, global, idle", "give --sysfs")
	newer := newGVTTree(t, intel.Skylake)
	newer.addVGPU(1, "")
	wantRefusal(t, export("--vgpu", "1", "--sysfs", newer.root), 2, "no intel_vgpu/hw_id")
	wantPhrases(t, runWell(t, export("--sysfs", newer.root)).stderr, "no intel_vgpu/hw_id")
}

func TestIntelRecordingIsReportedAndDrawn(t *testing.T) {
	dir := t.TempDir()
	path := putFile(t, dir, "in", smallRecording())
	wantPhrases(t, runWell(t, gtraceIn(dir, "report", path)).stdout, "0x121", "its times count from the machine's boot")
	runWell(t, gtraceIn(dir, "export", path, "-o", "out.pftrace"))
	got := traceproc.Open(t, filepath.Join(dir, "out.pftrace")).Query(`select group_concat(cast(value as int), ' ') from (select value from counter
		join counter_track track on track_id = track.id join track owner on owner.id = track.parent_id
		where track.name = 'gpu_busy' and owner.name like '%vGPU 0x21' order by ts)`)
	if !strings.HasPrefix(fmt.Sprint(got), "[[80 0 100 0") {
		t.Errorf("the track of 0x21 has %v", got)
	}
}

func TestIntelRecordingThatIsBadGetsAClearError(t *testing.T) {
	whole, header := smallRecording(), len(intel.Skylake.Header(""))
	changed := func(at int, to ...byte) []byte { return slices.Concat(whole[:at], to, whole[at+len(to):]) }
	const version, hz, device, format, sliceCount, secondReport = 8, 24, 32, 56, 370, 24 + 264
	for phrase, file := range map[string][]byte{
		"cut short before its first clock pair": whole[:100],
		"xe-perf-recorder":                      changed(0, 4, 0, 0, 0),
		"version 2":                             changed(version, 2),
		"device 0x56a0":                         changed(device, 0xa0, 0x56),
		"report format 12":                      changed(format, 12),
		"header of this i915-perf recording":    changed(hz, 0, 0, 0, 0),
		"is damaged: copy it again":             changed(sliceCount, 0xff, 0xff),
		fmt.Sprint("at byte ", header+secondReport, ": copy it again, or add --skip-damage"): changed(header+secondReport+6, 0, 0),
	} {
		dir := t.TempDir()
		wantRefusal(t, gtraceIn(dir, "export", putFile(t, dir, "in", file), "-o", "out.csv"), 1, phrase)
	}
	dir := t.TempDir()
	all := exportedReadings(t, putFile(t, dir, "damaged", changed(header+secondReport+6, 0, 0)), "--skip-damage")
	if lost := all.of("damaged recording", "global"); len(lost) != 1 || lost[0].Over != 4e6 || len(all.of("gpu_busy", "global")) != 3 {
		t.Errorf("want 4 ms lost and the three runs after them, got %v", all)
	}
	r := runWell(t, gtraceIn(dir, "export", putFile(t, dir, "cut", whole[:len(whole)-100]), "-o", "csv=-"))
	wantPhrases(t, r.stderr, "was cut short, and is read up to its last whole record")
	wantPhrases(t, r.stdout, "eu_stall")
}

func TestIntelRecordingOfASetWithoutEUsHasNone(t *testing.T) {
	g := intel.Skylake
	u := g.NewUnit(1)
	file := slices.Concat(u.Header("GpuBusyness"), u.ClockPair(), u.Run(g.Shares(1, 1, 50, 20, 10)), u.End())
	all := exportedReadings(t, putFile(t, t.TempDir(), "in", file))
	wantValues(t, all.latest("", "0x1", 0), map[string]float64{"gpu_busy": 50, "threads_dispatched": 1000, "frequency": 1000, "gpu_time": 1e6})
	if len(all.of("oa_no_eu_counters", "")) != 1 {
		t.Errorf("no note says why: %v", all)
	}
}
