//go:build linux

package rocm

import (
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
)

// Truth is what a job really did. Each list is in the order in which its members ended.
type Truth struct {
	Calls   []Call   // logged by the job; not HIP's own calls into ROCr
	Packets []Packet // logged by the emulator, for every compute queue: HIP's and ROCr's own work too
	Copies  []Copy   // likewise, for the copy engines
	Stalls  []Stall  // likewise
}

// The kinds of Call that CUDA has no use for.
const (
	KindModuleLoad   testbed.Kind = "module_load"
	KindModuleUnload testbed.Kind = "module_unload"
	KindQueueCreate  testbed.Kind = "queue_create"
	KindQueueDestroy testbed.Kind = "queue_destroy"
	KindDoorbell     testbed.Kind = "doorbell"
	KindAccess       testbed.Kind = "access"
	KindLock         testbed.Kind = "lock"
	KindUnlock       testbed.Kind = "unlock"
	KindTimes        testbed.Kind = "times" // asks ROCr when a signal's work ran
)

// A Call is one call of the job's into HIP or ROCr. Fields that do not apply are zero.
type Call struct {
	API      string       `json:"api"` // the exported symbol; empty where the job writes a packet itself
	Kind     testbed.Kind `json:"kind"`
	TID      int          `json:"tid"`  // in the job's pid namespace
	Step     int          `json:"step"` // from 0, counting the warm-up; -1 in set-up and tear-down
	GPU      int          `json:"gpu"`  // the thread's current one
	Before   BootTime     `json:"before_ns"`
	After    BootTime     `json:"after_ns"`
	Captured bool         `json:"captured"` // made during a graph's capture

	Stream    uint64   `json:"stream"`
	Event     uint64   `json:"event"`
	GraphExec uint64   `json:"graph_exec"`
	Queue     uint64   `json:"queue"`
	Index     uint64   `json:"index"` // of a packet, or a doorbell's value
	Signal    uint64   `json:"signal"`
	Start     BootTime `json:"start_ns"` // as ROCr answered
	End       BootTime `json:"end_ns"`

	Name   string    `json:"name"` // a kernel's, demangled, or a module's
	Symbol string    `json:"symbol"`
	Grid   [3]uint32 `json:"grid"` // in workgroups
	Block  [3]uint32 `json:"block"`

	Bytes       uint64 `json:"bytes"`
	Direction   string `json:"direction"` // HtoD, DtoH, DtoD, PtoP or HtoH
	Source      uint64 `json:"source"`
	Destination uint64 `json:"destination"`
	Memory      string `json:"memory"`  // device or host
	Address     uint64 `json:"address"` // of the memory or the queue
}

// A Span is the time that a GPU spent on something.
type Span struct {
	GPU        int      `json:"gpu"`
	Start      BootTime `json:"start_ns"`
	End        BootTime `json:"end_ns"`
	StartTicks uint64   `json:"start_ticks"`
	EndTicks   uint64   `json:"end_ticks"`
	Signal     uint64   `json:"signal"`  // the completion signal, if any
	Stamped    bool     `json:"stamped"` // the ticks were written where ROCr asked for them
}

// Duration returns the span's length.
func (s Span) Duration() time.Duration { return time.Duration(s.End - s.Start) }

// A PacketType says what a Packet does.
type PacketType string

// The types of packet.
const (
	Kernel       PacketType = "kernel"
	BarrierAnd   PacketType = "barrier_and"
	BarrierOr    PacketType = "barrier_or"
	BarrierValue PacketType = "barrier_value" // AMD's own
	Vendor       PacketType = "vendor"        // any other of AMD's own
)

// A Packet is one that a compute queue has finished.
type Packet struct {
	Span
	Queue uint64     `json:"queue"` // hsa_queue_t's id
	Index uint64     `json:"index"`
	Type  PacketType `json:"type"`

	Name         string    `json:"name"`   // demangled by libstdc++; empty for ROCr's own copy kernels
	Symbol       string    `json:"symbol"` // without ".kd"
	KernelObject uint64    `json:"kernel_object"`
	Grid         [3]uint32 `json:"grid"` // in work-items; see Workgroups
	Workgroup    [3]uint32 `json:"workgroup"`
	Scratch      uint32    `json:"scratch"` // bytes per work-item
	LDS          uint32    `json:"lds"`     // bytes per workgroup
}

// Workgroups returns a kernel's grid as HIP and CUDA count it.
func (p Packet) Workgroups() (grid [3]uint32) {
	for i, size := range p.Workgroup {
		grid[i] = (p.Grid[i] + size - 1) / max(size, 1)
	}
	return grid
}

// A Copy is a transfer that a copy engine has finished. Its addresses are the GPU's.
type Copy struct {
	Span
	Bytes       uint64 `json:"bytes"`
	Direction   string `json:"direction"`
	Source      uint64 `json:"source"`
	Destination uint64 `json:"destination"`
}

// A Stall is a time in which the driver held kernels up. A migration lies within its page fault, and
// an eviction comes once for each GPU.
type Stall struct {
	Name    string   `json:"name"` // page_fault, migrate or queue_eviction
	GPU     int      `json:"gpu"`
	Start   BootTime `json:"start_ns"`
	End     BootTime `json:"end_ns"`
	Address uint64   `json:"address"`
	Bytes   uint64   `json:"bytes"` // migrated
}

// Of returns the calls of the given kinds.
func (t Truth) Of(kinds ...testbed.Kind) []Call {
	return filter(t.Calls, func(call Call) bool { return slices.Contains(kinds, call.Kind) })
}

// Kernels returns the dispatches of kernels that have names: the job's, and HIP's copy kernels.
// It leaves out ROCr's own, whose queues are rung without any exported function.
func (t Truth) Kernels() []Packet {
	return filter(t.Packets, func(packet Packet) bool { return packet.Symbol != "" })
}

// between returns what began in a span of time.
func (t Truth) between(from, to BootTime) Truth {
	within := func(t BootTime) bool { return from <= t && t < to }
	return Truth{
		Calls:   filter(t.Calls, func(call Call) bool { return within(call.Before) }),
		Packets: filter(t.Packets, func(packet Packet) bool { return within(packet.Start) }),
		Copies:  filter(t.Copies, func(transfer Copy) bool { return within(transfer.Start) }),
		Stalls:  filter(t.Stalls, func(stall Stall) bool { return within(stall.Start) }),
	}
}

func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}
