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

// Costs are what one hit takes from a job on this machine, in nanoseconds.
type Costs struct{ Emulated, Stepped uint32 }

// Calibrate measures the cost of a hit on two functions of gtrace's own, for the estimate of what
// the trace costs the job. It must come before Attach and before recording. It returns the probes,
// since closing them takes longer than all the rest.
func (p *Programs) Calibrate() (Links, error) {
	const prologueSize = 32
	emulated, file, err := ownFunction(emulatedTarget, prologueSize)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	stepped, again, err := ownFunction(steppedTarget, 1)
	if err != nil {
		return nil, err
	}
	again.Close()

	links, err := p.Attach(os.Getpid(), file, []library.Probe{emulated, stepped}, false)
	if err != nil {
		return nil, err
	}
	p.rows.costs = Costs{Emulated: fastestCall(emulatedTarget), Stepped: fastestCall(steppedTarget)}
	return links, nil
}

// ownFunction places a probe within the first bytes of one of gtrace's functions.
func ownFunction(function func(), size uint64) (library.Probe, *os.File, error) {
	address := uint64(reflect.ValueOf(function).Pointer())
	mappings, err := space.CodeMappings(os.Getpid())
	if err != nil {
		return library.Probe{}, nil, err
	}
	mapping, ok := mappings.At(address)
	if !ok {
		return library.Probe{}, nil, errors.New("gtrace's own code is in no file")
	}
	file, err := mapping.Open()
	if err != nil {
		return library.Probe{}, nil, err
	}
	p, err := placeAt(file, mapping.OffsetOf(address), size)
	if err != nil {
		file.Close()
		return library.Probe{}, nil, fmt.Errorf("read gtrace's own code: %w", err)
	}
	return p, file, nil
}

func placeAt(file *os.File, offset, size uint64) (library.Probe, error) {
	parsed, err := elffile.New(file)
	if err != nil {
		return library.Probe{}, err
	}
	address, _ := parsed.Address(offset)
	function := elffile.Function{Address: address, Size: max(size, uint64(len(machine.Breakpoint)))}
	return library.NewProbe(parsed, function, probe.Call{Symbol: "calibration", Entry: &probe.Record{}})
}

// fastestCall takes the best of several batches, since a busy machine only ever adds time.
func fastestCall(function func()) uint32 {
	const batches, calls = 8, 32
	best := time.Hour
	for range batches {
		start := time.Now()
		for range calls {
			function()
		}
		best = min(best, time.Since(start))
	}
	return uint32(best / calls)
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
func (p *Programs) Calibrated() bool { return p.rows.costs != Costs{} }
