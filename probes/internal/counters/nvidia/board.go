//go:build linux

package nvidia

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/gtrace/gtrace/internal/counter"
)

// A feed is one of nvidia-smi's queries.
type feed string

const (
	gpuFeed     feed = "gpu"
	migFeed     feed = "mig"
	vgpuFeed    feed = "vgpu"
	processFeed feed = "process"
)

// Far above any machine.
const (
	maxGPUs    = 256
	maxSamples = 1 << 14
)

// A device is what the loop says of a GPU, besides its counters.
type device struct {
	model, index string
	mig          bool
}

// A board holds each counter's latest value until it is taken, so that none is given twice. It is
// safe for concurrent use.
type board struct {
	mutex   sync.Mutex
	devices map[string]device
	// virtual holds a feed's virtual GPUs, by their GPU's address.
	virtual map[feed]map[string][]counter.VGPU
	// values has keys without a Value.
	values   map[feed]map[counter.Sample]float64
	problems map[string]counter.Problem
}

func newBoard() *board {
	return &board{
		devices: map[string]device{}, virtual: map[feed]map[string][]counter.VGPU{},
		values: map[feed]map[counter.Sample]float64{}, problems: map[string]counter.Problem{},
	}
}

// A reading is what some of nvidia-smi's output says.
type reading struct {
	devices map[string]device
	// virtual, unless it is nil, replaces the feed's list.
	virtual  map[string][]counter.VGPU
	samples  []counter.Sample
	problems []error
}

func (b *board) post(name feed, r reading) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for address, d := range r.devices {
		if _, known := b.devices[address]; known || len(b.devices) < maxGPUs {
			b.devices[address] = d
		}
	}
	if r.virtual != nil {
		b.virtual[name] = r.virtual
		delete(b.values, name)
	}
	if b.values[name] == nil {
		b.values[name] = map[counter.Sample]float64{}
	}
	for _, s := range r.samples {
		value := s.Value
		if s.Value = 0; len(b.values[name]) < maxSamples {
			b.values[name][s] = value
		}
	}
	for _, problem := range counter.Problems(errors.Join(r.problems...)) {
		if _, known := b.problems[problem.Code]; !known {
			b.problems[problem.Code] = problem
		}
	}
}

// fail drops a feed's values, which would be stale by the next reading.
func (b *board) fail(name feed, err error) {
	b.post(name, reading{problems: []error{err}})
	b.mutex.Lock()
	defer b.mutex.Unlock()
	delete(b.values, name)
}

func (b *board) takeSamples() (samples []counter.Sample) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, values := range b.values {
		for s, value := range values {
			s.Value = value
			samples = append(samples, s)
		}
	}
	clear(b.values)
	slices.SortFunc(samples, func(x, y counter.Sample) int {
		return cmp.Or(cmp.Compare(x.GPU, y.GPU), cmp.Compare(x.PID, y.PID), cmp.Compare(x.VGPU, y.VGPU), cmp.Compare(x.Name, y.Name))
	})
	return samples
}

func (b *board) takeProblems() error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	var all []error
	for _, code := range slices.Sorted(maps.Keys(b.problems)) {
		all = append(all, new(b.problems[code]))
	}
	clear(b.problems)
	return errors.Join(all...)
}

func (b *board) inventory() (gpus []counter.GPU) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, address := range slices.Sorted(maps.Keys(b.devices)) {
		gpus = append(gpus, counter.GPU{
			Address: address, Vendor: counter.NVIDIA, Model: b.devices[address].model,
			Virtual: slices.Concat(b.virtual[migFeed][address], b.virtual[vgpuFeed][address]),
		})
	}
	return gpus
}

// partitioned returns the GPUs that are in MIG mode.
func (b *board) partitioned() map[string]device {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	devices := maps.Clone(b.devices)
	maps.DeleteFunc(devices, func(_ string, d device) bool { return !d.mig })
	return devices
}
