//go:build linux

package e2e

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/intel"
)

const intelGPU, testMetricSet = "0000:00:02.0", "c5384091-ce4c-406c-ab4d-4c530f71c7ae"

// An intelTree has one GPU, in folder.
type intelTree struct {
	madeUpTree
	folder string
}

// newGVTTree has the kernel's own metric set as 1, and RenderBasic as 7.
func newGVTTree(t *testing.T, g intel.GPU) intelTree {
	tree := intelTree{madeUpTree: newTree(t)}
	tree.folder = tree.addGPU(intelGPU, "0x8086", fmt.Sprintf("%#04x", g.DeviceID), "i915")
	tree.put(tree.folder+"/drm", intel.RenderNode+"/dev", "226:129", "card1/metrics/"+testMetricSet+"/id", "1", "card1/metrics/"+g.RenderBasic+"/id", "7")
	return tree
}

func vgpuUUID(id int) string { return fmt.Sprintf("a297db4a-f4c2-11e6-90f6-d3b88d6c95%02d", id) }

// addVGPU takes no hardware id for a kernel that has none.
func (tree intelTree) addVGPU(id int, hardwareID string) {
	folder := filepath.Join(tree.folder, vgpuUUID(id))
	if hardwareID != "" {
		tree.put(folder, "intel_vgpu/hw_id", hardwareID)
	}
	tree.put(folder, "mdev_type", "-> ../mdev_supported_types/i915-GVTg_V5_4", "intel_vgpu/vgpu_id", strconv.Itoa(id))
}

func (tree intelTree) remove(name string) {
	must(tree.t, os.RemoveAll(filepath.Join(tree.root, tree.folder, name)))
}

// newGVTMachine has rounds of 10 ms, of which the contexts 0x21 and 0x121 take 4 each and the host's 1.
func newGVTMachine(g intel.GPU) *intel.Machine {
	return &intel.Machine{I915: intel.I915{Unit: g.NewUnit(1), MetricSet: 7, Round: []intel.Step{
		g.Shares(0x21, 2, 100, 50, 25), g.Shares(0x121, 4, 50, 10, 20), g.Shares(3, 1, 100, 10, 0), g.Shares(0x21, 2, 50, 50, 25),
	}}}
}

// An intelRun is a gtrace gpus on an intel.Machine.
type intelRun struct {
	t       *testing.T
	command *exec.Cmd
	stderr  bytes.Buffer
	output  string
	// seen counts the readings that await has passed.
	seen int
}

func startOnIntel(t *testing.T, m *intel.Machine, sysfs, choice string) *intelRun {
	r := &intelRun{t: t, output: filepath.Join(t.TempDir(), "stdout")}
	stdout, err := os.Create(r.output)
	must(t, err)
	defer stdout.Close()
	r.command = gtraceIn("", "gpus", "--sysfs", sysfs, "--vgpu", choice, "--interval", "100ms", "-o", "jsonl=-")
	r.command.Stdout, r.command.Stderr = stdout, &r.stderr
	m.Enter(t, r.command.Start)
	t.Cleanup(func() { _, _ = r.command.Process.Kill(), r.command.Wait() }) // it may have been stopped
	return r
}

func (r *intelRun) readings() readings {
	jsonl := contentOf(r.t, r.output)
	return parseReadings(r.t, jsonl[:bytes.LastIndexByte(jsonl, '\n')+1])
}

// await returns the next reading with this name and vGPU, and with this value if one is given.
func (r *intelRun) await(name, vgpu string, value ...float64) (found reading) {
	r.t.Helper()
	pollUntil(r.t, fmt.Sprintf("%s of %q comes, with %v", name, vgpu, value), func() bool {
		for _, found = range r.readings()[r.seen:] {
			if r.seen++; found.Name == name && found.VGPU == vgpu && (value == nil || found.Value == value[0]) {
				return true
			}
		}
		return false
	})
	return found
}

func (r *intelRun) stop() (readings, result) {
	must(r.t, r.command.Process.Signal(os.Interrupt))
	_ = r.command.Wait() // the result has its status
	return r.readings(), result{stderr: r.stderr.String(), status: r.command.ProcessState.ExitCode()}
}

func vgpusAmong(all readings) string {
	seen := map[string]bool{}
	for _, r := range all {
		if r.VGPU != "" {
			seen[r.VGPU] = true
		}
	}
	return strings.Join(slices.Sorted(maps.Keys(seen)), " ")
}

func TestIntelGVTSplitsTheStreamAmongVGPUs(t *testing.T) {
	for _, g := range []intel.GPU{intel.Broadwell, intel.Skylake, intel.Broxton, intel.TigerLake} {
		t.Run(g.Name, func(t *testing.T) {
			tree, m := newGVTTree(t, g), newGVTMachine(g)
			m.OldKernel = g.Generation < 12
			tree.addVGPU(1, "33")
			tree.addVGPU(2, "289")
			tree.addVGPU(3, "0")
			r := startOnIntel(t, m, tree.root, "all")
			r.await("gpu_time", "idle")
			r.await("gpu_time", "idle")
			all, end := r.stop()
			if end.status != 0 || strings.Count(end.stderr, "\n") > 2 {
				t.Errorf("%v", end)
			}
			rounds := float64(all.of("gpu_time", "global")[len(all.of("gpu_time", "global"))-1].Over) / 10e6
			for vgpu, want := range map[string][5]float64{
				"1": {30, 20, 10, 4, 4}, "2": {20, 4, 8, 4, 4}, "3": {}, "host": {10, 1, 0, 1, 1}, "idle": {0, 0, 0, 0, 1}, "global": {60, 25, 18, 9, 10},
			} {
				values := map[string]float64{
					"gpu_busy": want[0], "eu_active": want[1], "eu_stall": want[2], "threads_dispatched": want[3] * 1e3 * rounds, "gpu_time": want[4] * 1e6 * rounds,
				}
				if vgpu != "3" {
					values["frequency"] = 1000
				}
				wantValues(t, all.latest(intelGPU, vgpu, 0), values)
			}
		})
	}
}

func TestIntelGVTListsVGPUsAndPicksOne(t *testing.T) {
	tree := newGVTTree(t, intel.Skylake)
	tree.addVGPU(1, "33")
	tree.addVGPU(2, "289")
	wantPhrases(t, runWell(t, withoutRoot(gtraceIn("", "gpus", "--sysfs", tree.root))).stdout, "2 "+intelGPU+" gvt-g i915-GVTg_V5_4 "+vgpuUUID(2))
	wantRefusal(t, gtraceIn(t.TempDir(), "gpus", "--sysfs", tree.root, "--vgpu", "9"), 2, "1, 2")
	r := startOnIntel(t, newGVTMachine(intel.Skylake), tree.root, vgpuUUID(2))
	r.await("gpu_busy", "2", 20)
	if all, _ := r.stop(); vgpusAmong(all) != "2" {
		t.Errorf("there are counters of %s", vgpusAmong(all))
	}
}

func TestIntelGVTFollowsVGPUsThatComeAndGo(t *testing.T) {
	tree := newGVTTree(t, intel.Skylake)
	tree.addVGPU(1, "33")
	r := startOnIntel(t, newGVTMachine(intel.Skylake), tree.root, "all")
	r.await("gpu_busy", "host", 30)
	tree.addVGPU(2, "289")
	r.await("gpu_busy", "2", 20)
	tree.remove(vgpuUUID(1))
	r.await("gpu_busy", "host", 40)
	tree.addVGPU(3, "33")
	r.await("gpu_busy", "3", 30)
	r.await("gpu_time", "idle")
	seen := r.seen
	r.await("gpu_time", "idle")
	if all, _ := r.stop(); vgpusAmong(all[seen:]) != "2 3 global host idle" {
		t.Errorf("in the end there are counters of %s", vgpusAmong(all[seen:]))
	}
}

func TestIntelGVTStatesLossAndGoesOn(t *testing.T) {
	tree, m := newGVTTree(t, intel.Skylake), newGVTMachine(intel.Skylake)
	tree.addVGPU(1, "33")
	r := startOnIntel(t, m, tree.root, "1")
	for _, fault := range []func(){
		func() { m.Unit.Run(intel.Skylake.Shares(0x21, 900, 100, 0, 0)); m.Next = intel.BufferLost },
		func() { m.Next = intel.ReportLost },
		func() { m.ReadError = syscall.EIO },
	} {
		r.await("gpu_busy", "1")
		m.Change(fault)
		if lost := r.await("oa_reports_lost", "global"); lost.Kind != "lost" || lost.Over <= 0 {
			t.Errorf("the loss is %+v", lost)
		}
	}
	r.await("gpu_busy", "1")
	all, end := r.stop()
	wantPhrases(t, end.stderr, "were lost", "input/output error")
	for _, busy := range all.of("gpu_busy", "1") {
		if busy.Value != 30 {
			t.Errorf("a loss was bridged: %+v", busy)
		}
	}
}

func TestIntelGVTSaysWhatIsMissing(t *testing.T) {
	g := intel.Skylake
	for name, c := range map[string]struct {
		spoil             func(intelTree, *intel.Machine)
		code, cure, vgpus string
	}{
		"no hw_id":     {func(tree intelTree, _ *intel.Machine) { tree.addVGPU(1, "") }, "gvt_no_hw_id", "--vgpu global", "global idle"},
		"paranoid":     {func(_ intelTree, m *intel.Machine) { m.Refusal = syscall.EACCES }, "needs_root", "perf_stream_paranoid", ""},
		"private node": {func(_ intelTree, m *intel.Machine) { m.OpenError = syscall.EACCES }, "needs_root", "sudo", ""},
		"no node":      {func(_ intelTree, m *intel.Machine) { m.OpenError = syscall.ENOENT }, "no_render_node", "pass /dev/dri in", ""},
		"busy":         {func(_ intelTree, m *intel.Machine) { m.Refusal = syscall.EBUSY }, "oa_busy", "stop the other profiler", ""},
		"Arc":          {func(tree intelTree, _ *intel.Machine) { tree.put(tree.folder, "device", "0x56a0") }, "oa_unsupported", "0x56a0", ""},
		"no OA":        {func(tree intelTree, _ *intel.Machine) { tree.remove("drm/card1/metrics") }, "oa_unsupported", "newer kernel", ""},
		"no set": {func(tree intelTree, _ *intel.Machine) {
			tree.remove("drm/card1/metrics/" + g.RenderBasic)
			tree.remove("drm/card1/metrics/" + testMetricSet)
		}, "oa_no_metric_set", "i915-perf-recorder -m RenderBasic", ""},
		"another set": {func(tree intelTree, m *intel.Machine) {
			tree.remove("drm/card1/metrics/" + g.RenderBasic)
			m.MetricSet = 1
		}, "oa_no_eu_counters", "i915-perf-recorder -m RenderBasic", "global host idle"},
	} {
		t.Run(name, func(t *testing.T) {
			tree, m := newGVTTree(t, g), newGVTMachine(g)
			c.spoil(tree, m)
			r := startOnIntel(t, m, tree.root, "all")
			if r.await(c.code, ""); c.vgpus != "" {
				r.await("gpu_busy", "global", 60)
			}
			all, end := r.stop()
			wantPhrases(t, end.stderr, c.cure)
			if vgpusAmong(all) != c.vgpus || c.code == "oa_no_eu_counters" && len(all.of("eu_active", "global")) > 0 {
				t.Errorf("want counters of %q, got %v", c.vgpus, all)
			}
		})
	}
}

func TestIntelGVTIsOpenInATraceOnlyWhileThereAreVGPUs(t *testing.T) {
	testbed.RequireRoot(t)
	tree, m, dir := newGVTTree(t, intel.Skylake), newGVTMachine(intel.Skylake), t.TempDir()
	command := gtraceIn(dir, "--sysfs", tree.root, "--counters", "100ms", "-o", captureFile, "--", "cat")
	input, err := command.StdinPipe()
	must(t, err)
	defer input.Close()
	var tracer *testbed.Tracer
	m.Enter(t, func() (err error) {
		tracer, err = testbed.StartTracer(command)
		return err
	})
	t.Cleanup(tracer.Kill)
	tree.addVGPU(1, "33")
	pollUntil(t, "the stream has been read for a while", func() (done bool) {
		m.Change(func() { done = m.Reads > 4 })
		return done
	})
	tree.remove(vgpuUUID(1))
	pollUntil(t, "the stream is closed", func() bool { return !intel.Holds(tracer.Process.Pid) })
	must(t, input.Close())
	must(t, tracer.Wait())
	m.Change(func() {
		if m.Streams != 1 {
			t.Errorf("%d streams were opened", m.Streams)
		}
	})
	capture := filepath.Join(dir, captureFile)
	if all := exportedReadings(t, capture, "--vgpu", "1"); vgpusAmong(all) != "1" || all.of("gpu_busy", "1")[0].Value != 30 {
		t.Errorf("the capture's counters of vGPU 1 are %v", all)
	}
	wantRefusal(t, gtraceIn(dir, "export", capture, "--vgpu", "2", "-o", "out.csv"), 2, "1, global, host, idle")
}
