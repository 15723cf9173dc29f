//go:build linux

// Package xe reads how much each SR-IOV function uses the engines of a GPU that xe drives, from the driver's PMU.
package xe

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/probes/internal/counters/source"
)

// maxFunctions is far above the 63 that xe gives a GPU.
const maxFunctions = 256

type gpus struct {
	machine source.Machine
	all     []*gpu
}

type gpu struct {
	address string
	// index is its place among the machine's GPUs.
	index int
	// groups has one for each function, the physical one first. It is nil while they are not open.
	groups []*group
	// virtual are the functions for which they were opened, and read is when they were last read.
	virtual []counter.VGPU
	read    time.Time
}

// Open is a source.Opener.
func Open(machine source.Machine) source.Source {
	s := &gpus{machine: machine}
	for i, g := range machine.GPUs {
		if g.Driver == "xe" {
			s.all = append(s.all, &gpu{address: g.Address, index: i})
		}
	}
	if s.all == nil {
		return nil
	}
	return s
}

func (s *gpus) GPUs() ([]counter.GPU, error) { return s.list(), nil }

// list is in the order of s.all.
func (s *gpus) list() (known []counter.GPU) {
	divided := 0
	for _, g := range s.all {
		listed := counter.GPU{Address: g.address}
		for i := range maxFunctions {
			address := source.Link(s.machine.Device(g.address), "virtfn"+strconv.Itoa(i))
			if address == "" {
				break
			}
			listed.Virtual = append(listed.Virtual, counter.VGPU{ID: "vf" + strconv.Itoa(i+1), Alias: address, Kind: "sr-iov"})
		}
		if known = append(known, listed); listed.Virtual != nil {
			divided++
		}
	}
	if divided > 1 {
		for i, listed := range known {
			for j := range listed.Virtual {
				listed.Virtual[j].ID = strconv.Itoa(s.all[i].index) + "-" + listed.Virtual[j].ID
			}
		}
	}
	return known
}

func (s *gpus) Read() (samples []counter.Sample, err error) {
	for i, listed := range s.list() {
		more, problem := s.all[i].take(s.machine, listed.Virtual)
		samples, err = append(samples, more...), errors.Join(err, problem)
	}
	return samples, err
}

func (g *gpu) take(machine source.Machine, virtual []counter.VGPU) (samples []counter.Sample, err error) {
	if g.groups != nil {
		since := g.read
		g.read = time.Now()
		why := "its virtual functions changed"
		if slices.EqualFunc(virtual, g.virtual, func(a, b counter.VGPU) bool { return a.Alias == b.Alias }) {
			g.virtual = virtual
			if samples, err = g.sample(g.read.Sub(since)); err == nil {
				return samples, nil
			}
			why = err.Error()
		}
		err = &counter.Problem{Code: "xe_counts_lost", Message: "an interval of the engine use of " + g.address + " is missing: " + why, Lost: time.Since(since)}
		g.close()
	}
	// An open event keeps the GPU from sleeping.
	if machine.Asked || virtual != nil {
		var problem error
		g.groups, problem = openGroups(machine, g.address, len(virtual))
		g.virtual, g.read = virtual, time.Now()
		err = errors.Join(err, problem)
	}
	return nil, err
}

func (g *gpu) sample(over time.Duration) (samples []counter.Sample, _ error) {
	add := func(vgpu, name string, percent float64) {
		samples = append(samples, counter.Sample{Name: name, Unit: counter.Percent, Value: percent, GPU: g.address, VGPU: vgpu, Over: over})
	}
	var global [len(classNames)]use
	for function, group := range g.groups {
		uses, err := group.read()
		if err != nil {
			return nil, err
		}
		for class, u := range uses {
			global[class].engines, global[class].busy = u.engines, global[class].busy+u.busy
			if u.engines == 0 || len(g.groups) == 1 {
				continue
			}
			vgpu := counter.Host
			if function > 0 {
				vgpu = g.virtual[function-1].ID
			}
			add(vgpu, counter.EngineBusy(classNames[class]), u.busy/float64(u.engines))
			add(vgpu, classNames[class]+"_quota", u.quota/float64(u.engines))
		}
	}
	for class, u := range global {
		if u.engines > 0 {
			add(counter.Global, counter.EngineBusy(classNames[class]), u.busy/float64(u.engines))
		}
	}
	return samples, nil
}

func (g *gpu) close() {
	closeGroups(g.groups)
	g.groups = nil
}

func (s *gpus) Close() {
	for _, g := range s.all {
		g.close()
	}
}
