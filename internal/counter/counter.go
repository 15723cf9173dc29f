// Package counter is what every source of GPU counters has in common.
package counter

import (
	"errors"
	"strings"
	"time"

	"github.com/gtrace/gtrace/internal/event"
)

// The names of the counters that several sources give. docs/reference/counters.md lists all.
const (
	Busy        = "gpu_busy"
	MemoryBusy  = "memory_busy"
	MemoryUsed  = "memory_used"
	MemoryTotal = "memory_total"
	Frequency   = "frequency"
	// MemoryFrequency is that of the GPU's own memory.
	MemoryFrequency = "memory_frequency"
	Power           = "power"
	Temperature     = "temperature"
)

// EngineBusy returns the name of the share of time in which a kind of engine worked.
func EngineBusy(engine string) string { return strings.ReplaceAll(engine, "-", "_") + "_busy" }

// The units.
const (
	Percent     = "percent"
	Bytes       = "bytes"
	Megahertz   = "MHz"
	Count       = "count"
	Nanoseconds = "ns"
	Watts       = "W"
	Celsius     = "celsius"
	// Flag is 0 or 1.
	Flag = "flag"
)

// The VGPUs that are no virtual GPU.
const (
	// Global is a whole GPU.
	Global = "global"
	// Host is the work on an Intel GPU that is no guest's, and Idle the time that is nobody's.
	Host = "host"
	Idle = "idle"
)

// A Sample is one counter's value.
type Sample struct {
	Name, Unit string
	Value      float64
	// GPU is a PCI address. VGPU is the ID of one of its virtual GPUs, Global, or "" for a process's sample.
	GPU, VGPU string
	PID       int
	// Over is the time that a share or a count covers, up to the reading. It is 0 for a level, and where
	// the driver chooses the time.
	Over time.Duration
}

// FillSample makes an event, whose Time is that of the reading, into that of the sample.
func FillSample(e *event.Event, s Sample) {
	e.Kind, e.Name, e.Unit, e.Value, e.GPU, e.VGPU = event.KindCounter, s.Name, s.Unit, s.Value, s.GPU, s.VGPU
	if s.Over > 0 {
		e.Time, e.HostDuration = e.Time-int64(s.Over), event.Some(int64(s.Over))
	}
}

// IsPolled reports whether an event is of a counter that is read at intervals, and not one that the decoder
// sums from calls and so gives only when it changes.
func IsPolled(e *event.Event) bool {
	return e.Kind == event.KindCounter && (e.VGPU != "" || e.GPU != "" && e.Name != event.MigratedToGPU && e.Name != event.MigratedToHost)
}

// IsAmount reports whether a counter's event holds what happened within its time, so that its values add up.
func IsAmount(e *event.Event) bool {
	return e.HostDuration.OK && (e.Unit == Count || e.Unit == Nanoseconds)
}

// A GPU is a physical one.
type GPU struct {
	// Address is its PCI address, as lspci -D prints it.
	Address string `json:"address"`
	// Vendor is one of the names below, or its PCI id.
	Vendor  string `json:"vendor,omitempty"`
	Driver  string `json:"driver,omitempty"`
	Model   string `json:"model,omitempty"`
	Virtual []VGPU `json:"vgpus,omitempty"`
}

// The vendors.
const (
	AMD    = "AMD"
	Intel  = "Intel"
	NVIDIA = "NVIDIA"
)

// A VGPU is a part of a GPU that can be given to a guest or a job.
type VGPU struct {
	// ID is short, and is what --vgpu takes. Alias, such as a UUID or a PCI address, is taken too.
	ID    string `json:"id"`
	Alias string `json:"alias,omitempty"`
	// Kind is "gvt-g", "sr-iov", "mig" or "vgpu", and Type the vendor's name for its size.
	Kind string `json:"kind"`
	Type string `json:"type,omitempty"`
}

// A Problem says why some counters cannot be read, and what would cure it.
type Problem struct {
	// Code is stable.
	Code    string `json:"code"`
	Message string `json:"message"`
	Cure    string `json:"cure,omitempty"`
	// Lost is set for a time, up to the reading, in which counts were lost. It is reported each time,
	// and any other problem once.
	Lost time.Duration `json:"-"`
}

func (p Problem) Error() string {
	if p.Cure == "" {
		return p.Message
	}
	return p.Message + ": " + p.Cure
}

// FillProblem makes an event, whose Time is that of the reading, into a note or a loss.
func FillProblem(e *event.Event, p Problem) {
	e.Kind, e.Name, e.Message, e.Cure = event.KindNote, p.Code, p.Message, p.Cure
	if p.Lost > 0 {
		e.Kind, e.VGPU, e.Time, e.HostDuration = event.KindLost, Global, e.Time-int64(p.Lost), event.Some(int64(p.Lost))
	}
}

// Problems lists those that an error joins. Any other error becomes one.
func Problems(err error) (all []Problem) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			all = append(all, Problems(part)...)
		}
		return all
	}
	if problem, ok := errors.AsType[*Problem](err); ok {
		return []Problem{*problem}
	} else if err != nil {
		return []Problem{{Code: "counters_failed", Message: "GPU counters are missing: " + err.Error()}}
	}
	return nil
}
