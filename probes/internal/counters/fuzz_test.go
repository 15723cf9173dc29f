//go:build linux

package counters

import (
	"bufio"
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gtrace/gtrace/probes/internal/counters/amd"
	"github.com/gtrace/gtrace/probes/internal/counters/gvt"
	"github.com/gtrace/gtrace/probes/internal/counters/source"
	"github.com/gtrace/gtrace/probes/internal/counters/xe"
)

const (
	amdDevice, i915Device, xeDevice = "bus/pci/devices/0000:c1:00.0/", "bus/pci/devices/0000:00:02.0/", "bus/pci/devices/0000:03:00.0/"
	xePMU, kfdFolder                = "bus/event_source/devices/xe_0000_03_00.0/", "devices/virtual/kfd/kfd/"
)

// madeUpSysfs has no render node, so no source gets as far as a real device.
var madeUpSysfs = []struct{ path, content string }{
	{amdDevice + "class", "0x120000"}, {amdDevice + "vendor", "0x1002"}, {amdDevice + "device", "0x74a1"},
	{amdDevice + "product_name", "MI300X"}, {amdDevice + "power/runtime_status", "active"},
	{amdDevice + "gpu_busy_percent", "40"}, {amdDevice + "hwmon/hwmon0/power1_input", "250000000"},
	{kfdFolder + "topology/nodes/1/gpu_id", "7"}, {kfdFolder + "topology/nodes/1/properties", "simd_count 4\nlocation_id 49408\ndomain 0"},
	{kfdFolder + "proc/5/vram_7", "4096"}, {kfdFolder + "proc/5/stats_7/evicted_ms", "3"},
	{i915Device + "class", "0x030000"}, {i915Device + "vendor", "0x8086"}, {i915Device + "device", "0x1912"},
	{i915Device + "a-b-c-d-e/intel_vgpu/vgpu_id", "1"}, {i915Device + "a-b-c-d-e/intel_vgpu/hw_id", "9"},
	{i915Device + "drm/card0/metrics/set/id", "2"},
	{xeDevice + "class", "0x030000"}, {xeDevice + "vendor", "0x8086"},
	{xePMU + "type", "11"}, {xePMU + "cpumask", "0"}, {xePMU + "format/event", "config:0-11"}, {xePMU + "format/gt", "config:60-63"},
	{xePMU + "format/engine_class", "config:20-27"}, {xePMU + "format/engine_instance", "config:12-19"},
	{xePMU + "events/engine-active-ticks", "event=0x02"}, {xePMU + "events/engine-total-ticks", "event=0x03"},
}

// readSysfs calls the sources itself, since a Set would turn a panic into an error.
func readSysfs(t testing.TB, sysfs string) (gpus, samples int) {
	machine := source.Machine{Sysfs: sysfs, Asked: true}
	machine.GPUs, _ = onBus(machine)
	for _, open := range []source.Opener{amd.OpenGPUs, amd.OpenProcesses, gvt.Open, xe.Open} {
		s := open(machine)
		if s == nil {
			continue
		}
		defer s.Close()
		_, _ = s.GPUs()
		for range 2 {
			read, _ := s.Read()
			for _, sample := range read {
				if samples++; !(sample.Value >= 0) || math.IsInf(sample.Value, 0) {
					t.Errorf("got %+v", sample)
				}
			}
		}
	}
	return len(machine.GPUs), samples
}

func FuzzSysfs(f *testing.F) {
	sysfs := f.TempDir()
	put := func(t testing.TB, path, content string) {
		path = filepath.Join(sysfs, path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	for i, file := range madeUpSysfs {
		put(f, file.path, file.content)
		f.Add(uint8(i), file.content)
	}
	for device, driver := range map[string]string{amdDevice: "amdgpu", i915Device: "i915", xeDevice: "xe"} {
		if err := os.Symlink(driver, filepath.Join(sysfs, device, "driver")); err != nil {
			f.Fatal(err)
		}
	}
	if gpus, samples := readSysfs(f, sysfs); gpus != 3 || samples == 0 {
		f.Fatalf("the sound tree gives %d GPUs and %d samples", gpus, samples)
	}
	f.Fuzz(func(t *testing.T, which uint8, content string) {
		file := madeUpSysfs[int(which)%len(madeUpSysfs)]
		put(t, file.path, content)
		defer put(t, file.path, file.content)
		readSysfs(t, sysfs)
	})
}

func FuzzModelList(f *testing.F) {
	f.Add("# list\n1002  AMD\n\t74a1  Aqua Vanjaram\n8086  Intel\n\t74a1  Other\n")
	f.Fuzz(func(t *testing.T, list string) {
		if name := findModel(bufio.NewScanner(strings.NewReader(list)), 0x1002, 0x74a1); name != "" && !strings.Contains(list, "\t74a1  "+name) {
			t.Errorf("%q is not that device's name", name)
		}
	})
}
