//go:build linux

// Package amd reads what AMD's drivers put in sysfs: amdgpu's figures for each GPU, and KFD's for each process.
package amd

import (
	"errors"
	"path/filepath"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/probes/internal/counters/source"
)

// attributes are those of amdgpu's documentation. Of several for one counter, a GPU's first is taken.
var attributes = []struct {
	pattern, name, unit string
	per                 float64
}{
	{"gpu_busy_percent", counter.Busy, counter.Percent, 1},
	{"mem_busy_percent", counter.MemoryBusy, counter.Percent, 1},
	{"mem_info_vram_used", counter.MemoryUsed, counter.Bytes, 1},
	{"mem_info_vram_total", counter.MemoryTotal, counter.Bytes, 1},
	{"hwmon/hwmon*/freq1_input", counter.Frequency, counter.Megahertz, 1e6},
	{"hwmon/hwmon*/freq2_input", counter.MemoryFrequency, counter.Megahertz, 1e6},
	{"hwmon/hwmon*/power1_average", counter.Power, counter.Watts, 1e6},
	{"hwmon/hwmon*/power1_input", counter.Power, counter.Watts, 1e6},
	{"hwmon/hwmon*/temp1_input", counter.Temperature, counter.Celsius, 1e3},
	{"hwmon/hwmon*/temp2_input", counter.Temperature, counter.Celsius, 1e3}, // MI300 has no sensor at the edge
}

type gpus struct {
	machine   source.Machine
	addresses []string
}

// OpenGPUs is the source.Opener of amdgpu's figures.
func OpenGPUs(m source.Machine) source.Source {
	g := &gpus{machine: m}
	for _, gpu := range m.GPUs {
		if gpu.Driver == "amdgpu" {
			g.addresses = append(g.addresses, gpu.Address)
		}
	}
	if g.addresses == nil {
		return nil
	}
	return g
}

func (g *gpus) GPUs() ([]counter.GPU, error) { return nil, nil }
func (g *gpus) Close()                       {}

func (g *gpus) Read() (samples []counter.Sample, err error) {
	for _, address := range g.addresses {
		folder := g.machine.Device(address)
		// A read would wake the GPU, which runs nothing meanwhile.
		if source.Text(folder, "power/runtime_status") == "suspended" {
			samples = append(samples, counter.Sample{Name: counter.Busy, Unit: counter.Percent, GPU: address, VGPU: counter.Global})
			continue
		}
		last := ""
		for _, a := range attributes {
			paths, _ := filepath.Glob(filepath.Join(folder, a.pattern)) // the patterns are sound
			if len(paths) == 0 || a.name == last {
				continue
			}
			if n, known := source.Number(paths[0]); known {
				samples = append(samples, counter.Sample{Name: a.name, Unit: a.unit, Value: float64(n) / a.per, GPU: address, VGPU: counter.Global})
				last = a.name
			}
		}
		if last == "" {
			err = errors.Join(err, &counter.Problem{
				Code: "amdgpu_counters", Message: "amdgpu gives no counters of " + address, Cure: "look for a reset of the GPU in dmesg",
			})
		}
	}
	return samples, err
}
