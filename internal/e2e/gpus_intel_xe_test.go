//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed/intel"
)

const xePMU = "bus/event_source/devices/xe_0000_00_02.0"

func newXeTree(t *testing.T, functions int) intelTree {
	tree := intelTree{madeUpTree: newTree(t)}
	tree.folder = tree.addGPU(intelGPU, "0x8086", "0xe212", "xe")
	tree.put(tree.folder, "drm/"+intel.RenderNode+"/dev", "226:129")
	tree.put(xePMU, "type", strconv.Itoa(intel.PMUType), "cpumask", strconv.Itoa(intel.PMUCPU), "format/event", "config:0-11",
		"format/engine_instance", "config:12-19", "format/engine_class", "config:20-27", "format/function", "config:44-59", "format/gt", "config:60-63",
		"events/engine-active-ticks", "event=0x02", "events/engine-total-ticks", "event=0x03")
	for i := range functions {
		tree.addFunction(i + 1)
	}
	return tree
}

func (tree intelTree) addFunction(number int) {
	address := fmt.Sprint("0000:00:02.", number)
	tree.put(tree.addGPU(address, "0x8086", "0xe212", "vfio-pci"), "physfn", "-> ../"+intelGPU)
	tree.put(tree.folder, fmt.Sprint("virtfn", number-1), "-> ../"+address)
}

// newXeMachine has a render engine, and two video engines on a GT with another clock. Function N
// works for 5+10N% of the time on the first, and for 8N% on the last.
func newXeMachine() *intel.Machine {
	engines := []intel.Engine{{Class: 0}, {Class: 2, GT: 1}, {Class: 2, Instance: 1, GT: 1}}
	return &intel.Machine{Xe: intel.Xe{Engines: engines, ReferenceHz: []uint32{19_200_000, 25_000_000},
		Use: func(function int, engine intel.Engine) (active, allotted uint64) {
			n := uint64(function)
			return map[intel.Engine]uint64{engines[0]: 5 + 10*n, engines[2]: 8 * n}[engine], 20 + 10*n
		},
	}}
}

func TestIntelXeGivesEngineUsePerFunction(t *testing.T) {
	tree := newXeTree(t, 1)
	r := startOnIntel(t, newXeMachine(), tree.root, "all")
	r.await("render_busy", "global", 20)
	tree.addFunction(2)
	if lost := r.await("xe_counts_lost", "global"); lost.Kind != "lost" {
		t.Errorf("the loss is %+v", lost)
	}
	r.await("video_busy", "global", 12)
	all, _ := r.stop()
	for vgpu, want := range map[string]map[string]float64{
		"host":   {"render_busy": 5, "video_busy": 0, "render_quota": 20, "video_quota": 20},
		"vf1":    {"render_busy": 15, "video_busy": 4, "render_quota": 30, "video_quota": 30},
		"vf2":    {"render_busy": 25, "video_busy": 8, "render_quota": 40, "video_quota": 40},
		"global": {"render_busy": 45, "video_busy": 12},
	} {
		wantValues(t, all.latest(intelGPU, vgpu, 0), want)
	}
}

func TestIntelXeIDsAreUniqueOnTheMachine(t *testing.T) {
	tree := newXeTree(t, 2)
	list := func() string { return runWell(t, withoutRoot(gtraceIn("", "gpus", "--sysfs", tree.root))).stdout }
	other := tree.addGPU("0000:03:00.0", "0x8086", "0xe212", "xe")
	wantPhrases(t, list(), " vf2 "+intelGPU+" sr-iov 0000:00:02.2")
	tree.put(other, "virtfn0", "-> ../0000:03:00.1")
	wantPhrases(t, list(), "0-vf2 "+intelGPU, "1-vf1 0000:03:00.0 sr-iov 0000:03:00.1")
}

func TestIntelXeSaysWhatIsMissing(t *testing.T) {
	for _, c := range []struct {
		without           string
		refusal           syscall.Errno
		code, cure, vgpus string
	}{
		{"", syscall.EACCES, "needs_root", "perf_event_paranoid", ""},
		{"events/engine-active-ticks", 0, "xe_no_pmu", "newer kernel", ""},
		{"format/function", 0, "xe_no_functions", "--vgpu global", "global"},
	} {
		t.Run(c.code, func(t *testing.T) {
			tree, m := newXeTree(t, 1), newXeMachine()
			if m.Refusal = c.refusal; c.without != "" {
				must(t, os.Remove(filepath.Join(tree.root, xePMU, c.without)))
			}
			r := startOnIntel(t, m, tree.root, "all")
			if r.await(c.code, ""); c.vgpus != "" {
				r.await("render_busy", "global", 5)
			}
			all, end := r.stop()
			if wantPhrases(t, end.stderr, c.cure); vgpusAmong(all) != c.vgpus {
				t.Errorf("want counters of %q, got %v", c.vgpus, all)
			}
		})
	}
}
