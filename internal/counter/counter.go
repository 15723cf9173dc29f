// Package counter is what every source of GPU counters has in common.
package counter

// The names of counters. docs/counters.md says which source gives which.
const (
	Busy              = "gpu_busy"
	EUActive          = "eu_active"
	EUStall           = "eu_stall"
	ThreadsDispatched = "threads_dispatched"
	Frequency         = "frequency"
	MemoryUsed        = "memory_used"
	MemoryTotal       = "memory_total"
)

// The units.
const (
	Percent   = "percent"
	Bytes     = "bytes"
	Megahertz = "MHz"
	Count     = "count"
)

// Global is the VGPU of a sample of a whole GPU.
const Global = "global"

// A Sample is one counter's value. A share or a count is that of the interval since the last.
type Sample struct {
	Name, Unit string
	Value      float64
	// GPU is a PCI address. VGPU is the ID of one of its virtual GPUs, Global, or "" for a process's sample.
	GPU, VGPU string
	PID       int
}

// A GPU is a physical one.
type GPU struct {
	// Address is its PCI address, as lspci -D prints it.
	Address, Vendor, Driver, Model string
	Virtual                        []VGPU
}

// A VGPU is a part of a GPU that can be given to a guest or a job.
type VGPU struct {
	// ID is short, and is what --vgpu takes. Alias, such as a UUID or a PCI address, is taken too.
	ID, Alias string
	// Kind is "gvt-g", "sr-iov", "mig" or "vgpu", and Type the vendor's name for its size.
	Kind, Type string
}

// A Problem says why some counters cannot be read, and what would cure it.
type Problem struct {
	// Code is stable.
	Code, Message, Cure string
}

func (p *Problem) Error() string { return p.Message + ": " + p.Cure }
