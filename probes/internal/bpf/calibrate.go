//go:build linux

package bpf

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"time"

	"github.com/gtrace/gtrace/probes/internal/elffile"
	"github.com/gtrace/gtrace/probes/internal/library"
	"github.com/gtrace/gtrace/probes/internal/machine"
	"github.com/gtrace/gtrace/probes/internal/probe"
	"github.com/gtrace/gtrace/probes/internal/space"
)

// costs are what one hit takes from a job on this machine, in nanoseconds.
type costs struct{ emulated, stepped uint64 }

// usualCosts are a virtual machine's. They keep a limit on the overhead where none could be measured.
var usualCosts = costs{emulated: 1500, stepped: 13_000}

func (c costs) of(hits [2]uint64) uint64 { return hits[0]*c.emulated + hits[1]*c.stepped }

// Calibrate measures the cost of a hit on two functions of gtrace's own, for the estimate of what
// the trace costs the job. It must come before any other probe is attached. It returns its own,
// since closing them takes longer than all the rest.
func (p *Programs) Calibrate() (Links, error) {
	file, probes, err := ownProbes()
	if err != nil {
		return nil, err
	}
	defer file.Close()

	self, err := p.Admit(os.Getpid(), false)
	if err != nil {
		return nil, err
	}
	links, err := p.Attach(self, file, probes)
	if err == nil {
		err = p.measure()
	}
	_, dismissed := p.Dismiss(self)
	return links, errors.Join(err, dismissed)
}

// measure records gtrace's own calls for a moment, and throws the records away.
func (p *Programs) measure() error {
	ring, err := p.OpenRing()
	if err != nil {
		return err
	}
	defer ring.Close()
	if err = p.SetPhase(Recording); err == nil {
		p.costs = costs{emulated: fastestCall(emulatedTarget), stepped: fastestCall(steppedTarget)}
	}
	err = errors.Join(err, p.SetPhase(Preparing))
	for ring.SetDeadline(time.Now()); err == nil && ring.AvailableBytes() > 0; {
		_, err = ring.Read()
	}
	return err
}

// typical reads as much as the record of a launch does.
var typical = &probe.Record{Fields: probe.Fields{
	0: probe.Arg(0), 1: probe.Arg(1), 2: probe.Arg(2), 3: probe.Arg(3), 4: probe.Arg(4), 5: probe.Arg(5),
	6: probe.Arg(6), 7: probe.Arg(8), 8: probe.Caller,
}}

// ownProbes opens gtrace's own code, and places a probe on each of the two targets.
func ownProbes() (*os.File, []library.Probe, error) {
	mappings, err := space.CodeMappings(os.Getpid())
	if err != nil {
		return nil, nil, err
	}
	mapping, ok := mappings.At(addressOf(emulatedTarget))
	if !ok {
		return nil, nil, errors.New("gtrace's own code is in no file")
	}
	file, err := mapping.Open()
	if err != nil {
		return nil, nil, err
	}
	probes, err := placeTargets(file, mapping)
	if err != nil {
		file.Close()
		return nil, nil, fmt.Errorf("read gtrace's own code: %w", err)
	}
	return file, probes, nil
}

func placeTargets(file *os.File, mapping space.Mapping) ([]library.Probe, error) {
	parsed, err := elffile.New(file)
	if err != nil {
		return nil, err
	}
	place := func(target func(), size int) (library.Probe, error) {
		address, _ := parsed.Address(mapping.OffsetOf(addressOf(target)))
		return library.NewProbe(parsed, elffile.Function{Address: address, Size: uint64(size)}, probe.Call{Symbol: "calibration", Entry: typical})
	}
	// Shown no more than its first bytes, placement has to take a function's entry.
	const prologueSize = 32
	emulated, emulatedErr := place(emulatedTarget, prologueSize)
	stepped, steppedErr := place(steppedTarget, len(machine.Breakpoint))
	return []library.Probe{emulated, stepped}, errors.Join(emulatedErr, steppedErr)
}

func addressOf(function func()) uint64 { return uint64(reflect.ValueOf(function).Pointer()) }

// fastestCall takes the best of several batches, since a busy machine only ever adds time.
func fastestCall(function func()) uint64 {
	const batches, calls = 8, 32
	best := time.Hour
	for range batches {
		start := time.Now()
		for range calls {
			function()
		}
		best = min(best, time.Since(start))
	}
	return uint64(best / calls)
}

// A Go function that calls another starts with a compare, which is stepped, and then a branch,
// which is emulated.

//go:noinline
func emulatedTarget() { runtime.KeepAlive(leaf()) }

//go:noinline
func steppedTarget() { runtime.KeepAlive(leaf()) }

//go:noinline
func leaf() int { return 0 }

// Calibrated reports whether the cost in Counters means anything.
func (p *Programs) Calibrated() bool { return p.costs != costs{} }
