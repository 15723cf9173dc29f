//go:build linux

package amd

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/probes/internal/counters/source"
	"github.com/gtrace/gtrace/probes/internal/kfd"
	"github.com/gtrace/gtrace/probes/internal/proc"
)

// occupancyInterval is just under the default time between readings.
const occupancy, occupancyInterval = "cu_occupancy", 900 * time.Millisecond

// figures are KFD's files for one process, with a place for the GPU's id. A total becomes its growth.
var figures = []struct {
	path, name, unit string
	times            float64
	total            bool
}{
	{"vram_%d", "kfd_memory_used", counter.Bytes, 1, false},
	{"stats_%d/cu_occupancy", occupancy, counter.Count, 1, false},
	{"stats_%d/evicted_ms", "evicted_time", counter.Nanoseconds, 1e6, true},
	{"sdma_%d", "sdma_time", counter.Nanoseconds, 1e3, true},
	{"counters_%d/faults", "page_faults", counter.Count, 1, true},
	{"counters_%d/page_in", "pages_in", counter.Count, 1, true},
	{"counters_%d/page_out", "pages_out", counter.Count, 1, true},
}

type processes struct {
	machine source.Machine
	folder  string
	gpus    []kfd.GPU
	// totals are those of the last Read, by path.
	totals map[string]uint64
	readAt time.Time
	// occupancyDue spaces out the one read for which the driver programs the GPU.
	occupancyDue time.Time
}

// OpenProcesses is the source.Opener of KFD's figures.
func OpenProcesses(m source.Machine) source.Source {
	folder := filepath.Join(m.Sysfs, "devices/virtual/kfd/kfd/proc")
	if _, err := os.Stat(folder); err != nil {
		return nil
	}
	return &processes{machine: m, folder: folder}
}

func (p *processes) GPUs() ([]counter.GPU, error) { return nil, nil }
func (p *processes) Close()                       {}

func (p *processes) Read() (samples []counter.Sample, err error) {
	if !proc.InFirstNamespace() {
		return nil, &counter.Problem{
			Code: "kfd_counters_pid_namespace", Message: "KFD's figures for each process are missing, since it names processes by the host's pids",
			Cure: "run gtrace in the host's pid namespace",
		}
	}
	if p.gpus == nil {
		if p.gpus, err = kfd.Topology(p.machine.Sysfs); err != nil {
			return nil, err
		}
	}
	now, totals := time.Now(), map[string]uint64{}
	for _, pid := range p.machine.Processes(p.folder) {
		for _, gpu := range p.gpus {
			samples = append(samples, p.readOne(pid, gpu, now, totals)...)
		}
	}
	if p.totals, p.readAt = totals, now; now.After(p.occupancyDue) && samples != nil {
		p.occupancyDue = now.Add(occupancyInterval)
	}
	return samples, nil
}

// readOne returns nothing for a GPU on which the process has never had memory: KFD lists every GPU for each.
func (p *processes) readOne(pid int, gpu kfd.GPU, now time.Time, totals map[string]uint64) (samples []counter.Sample) {
	for i, f := range figures {
		if f.name == occupancy && !now.After(p.occupancyDue) {
			continue
		}
		path := filepath.Join(p.folder, strconv.Itoa(pid), fmt.Sprintf(f.path, gpu.ID))
		n, known := source.Number(path)
		before, seen := p.totals[path]
		if i == 0 && (!known || n == 0 && !seen) {
			return nil
		} else if !known {
			continue
		}
		totals[path] = n
		s := counter.Sample{Name: f.name, Unit: f.unit, Value: float64(n) * f.times, GPU: gpu.Address.String(), PID: pid}
		if f.total {
			if !seen || n < before { // the latter for a pid that was reused
				continue
			}
			s.Value, s.Over = float64(n-before)*f.times, now.Sub(p.readAt)
		}
		samples = append(samples, s)
	}
	return samples
}
