//go:build linux

// Package source says what a source of GPU counters must do. Each is a package beside this one.
package source

import (
	"time"

	"github.com/gtrace/gtrace/internal/counter"
)

// A Machine is what a source is given to find its GPUs.
type Machine struct {
	// Sysfs is where /sys is mounted.
	Sysfs string
	// GPUs are those on the PCI bus, without their virtual ones.
	GPUs []counter.GPU
	// Interval is how often Read will be called.
	Interval time.Duration
	// Asked says that counters are what the user asked for, and no part of a trace. A source may then
	// change the GPU's state to read them.
	Asked bool
	// PIDs returns, in order, the processes whose own counters are wanted. If it is nil, all are.
	PIDs func() []int
}

// An Opener returns nil for a machine that has nothing of its kind. It is quick, and starts nothing
// that needs root: that waits for the first Read.
type Opener func(Machine) Source

// A Source is used by one goroutine. Its errors are, or join, a *counter.Problem for each thing that
// the user can mend, and may come with what could still be read.
type Source interface {
	// GPUs returns those that it knows more of, such as their models and their present virtual GPUs.
	GPUs() ([]counter.GPU, error)
	// Read returns the values since its last call. The first has only those that need no interval.
	Read() ([]counter.Sample, error)
	Close()
}
