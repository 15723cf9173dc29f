//go:build linux

// Package gvt reads the OA stream of GPUs that i915 drives, and splits it among their GVT-g vGPUs.
// It uses nothing newer than Linux 4.14.
package gvt

import (
	"errors"
	"time"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/internal/oa/vgpus"
	"github.com/gtrace/gtrace/probes/internal/counters/source"
)

type gpus struct {
	machine source.Machine
	all     []*gpu
}

type gpu struct {
	address string
	// stream is nil while it is not open, and read is when it was last asked for samples.
	stream *stream
	read   time.Time
}

// Open is a source.Opener.
func Open(machine source.Machine) source.Source {
	s := &gpus{machine: machine}
	for _, g := range machine.GPUs {
		if g.Driver == "i915" {
			s.all = append(s.all, &gpu{address: g.Address})
		}
	}
	if s.all == nil {
		return nil
	}
	return s
}

func (s *gpus) GPUs() (known []counter.GPU, err error) {
	for _, g := range s.all {
		present := vgpus.Find(s.machine.Sysfs, g.address)
		listed := counter.GPU{Address: g.address}
		for _, v := range present {
			listed.Virtual = append(listed.Virtual, v.VGPU)
		}
		if known = append(known, listed); vgpus.AnyAnonymous(present) {
			err = vgpus.NoHardwareID
		}
	}
	return known, err
}

func (s *gpus) Read() (samples []counter.Sample, err error) {
	for _, g := range s.all {
		more, problem := g.take(s.machine)
		samples, err = append(samples, more...), errors.Join(err, problem)
	}
	return samples, err
}

func (g *gpu) take(machine source.Machine) (samples []counter.Sample, err error) {
	present := vgpus.Find(machine.Sysfs, g.address)
	// An open stream keeps the GPU from sleeping and shuts other profilers out. Unasked, only a split is worth that.
	wanted := machine.Asked || present != nil && !vgpus.AnyAnonymous(present)
	if vgpus.AnyAnonymous(present) {
		err = vgpus.NoHardwareID
	}
	since := g.read
	g.read = time.Now()
	if g.stream == nil {
		if wanted {
			var problem error
			g.stream, problem = openStream(machine, g.address)
			err = errors.Join(err, problem)
		}
		return nil, err
	}
	samples, lost, failure := g.stream.take()
	if lost || failure != nil {
		err = errors.Join(err, failure, &counter.Problem{
			Code: "oa_reports_lost", Lost: time.Since(since),
			Message: "reports of the OA stream of " + g.address + " were lost, and its counters cover only the rest of the interval",
			Cure:    "leave gtrace more time on a core",
		})
	}
	if failure != nil || !wanted {
		g.close()
	}
	return samples, err
}

func (g *gpu) close() {
	if g.stream != nil {
		g.stream.close()
		g.stream = nil
	}
}

func (s *gpus) Close() {
	for _, g := range s.all {
		g.close()
	}
}
