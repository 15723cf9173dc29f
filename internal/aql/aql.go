// Package aql reads the packets of an AMD GPU's queue.
package aql

import (
	"encoding/binary"
	"math"
)

// Size is that of every packet.
const Size = 64

// A Packet is one slot of a queue.
type Packet [Size]byte

// A Type says what a packet asks of the GPU.
type Type uint8

// The types. All but the last two are HSA's own numbers.
const (
	Vendor        Type = 0
	invalid       Type = 1
	Kernel        Type = 2
	BarrierAnd    Type = 3
	AgentDispatch Type = 4
	BarrierOr     Type = 5
	// BarrierValue is AMD's barrier that compares a signal with a value.
	BarrierValue Type = 254
	// Barrier is BarrierAnd or BarrierOr, where the header that says which is gone.
	Barrier Type = 255
)

// String returns the name of the type's events.
func (t Type) String() string {
	switch t {
	case Kernel:
		return "kernel"
	case BarrierAnd:
		return "barrier_and"
	case BarrierOr:
		return "barrier_or"
	case BarrierValue:
		return "barrier_value"
	case Barrier:
		return "barrier"
	case AgentDispatch:
		return "agent_dispatch"
	}
	return "vendor_packet"
}

func (p *Packet) u16(at int) uint32 { return uint32(binary.LittleEndian.Uint16(p[at:])) }
func (p *Packet) u32(at int) uint32 { return binary.LittleEndian.Uint32(p[at:]) }
func (p *Packet) u64(at int) uint64 { return binary.LittleEndian.Uint64(p[at:]) }

// Consumed reports whether the GPU had taken the packet, and so overwritten its header.
func (p *Packet) Consumed() bool { return Type(p[0]) == invalid }

// Type returns the packet's type, going by its body if it was Consumed.
func (p *Packet) Type() Type {
	const barrierValueFormat, descriptorAlignment = 2, 64
	t := Type(p[0])
	switch block := p.Block(); {
	case t == Vendor && p.inClusters():
		return Kernel
	case t == invalid && block[0] != 0 && block[1] != 0 && block[2] != 0 && p.WorkItems()[0] != 0 &&
		p.KernelObject() != 0 && p.KernelObject()%descriptorAlignment == 0:
		return Kernel
	case (t == invalid || t == Vendor) && p[2] == barrierValueFormat && p.u32(4) == 0:
		return BarrierValue
	case t == invalid && p.u16(2) == 0 && p.u32(4) == 0:
		return Barrier
	case t == invalid || t > BarrierOr:
		return Vendor
	}
	return t
}

// WaitsForEarlier reports whether the packet starts only once all before it have ended. That cannot
// be told of one that was Consumed.
func (p *Packet) WaitsForEarlier() bool { return p[1]&1 != 0 }

// WaitsForNothingElse reports whether the packet is a barrier that depends on no signal.
func (p *Packet) WaitsForNothingElse() bool {
	switch p.Type() {
	case Barrier, BarrierAnd:
		return [40]byte(p[8:48]) == [40]byte{}
	case BarrierValue:
		return p.u64(8) == 0
	}
	return false
}

// Signal returns the completion signal, or 0.
func (p *Packet) Signal() uint64 { return p.u64(56) }

// Block returns a kernel's workgroup size.
func (p *Packet) Block() [3]uint32 { return [3]uint32{p.u16(4), p.u16(6), p.u16(8)} }

// WorkItems returns a kernel's size in threads, or zeros if that does not fit.
func (p *Packet) WorkItems() (items [3]uint32) {
	if !p.inClusters() {
		return [3]uint32{p.u32(12), p.u32(16), p.u32(20)}
	}
	for i, clusters := range [3]uint32{p.u32(12), p.u16(16), p.u16(18)} {
		n := uint64(clusters) * uint64(p[20+i]) * uint64(p.Block()[i])
		if n > math.MaxUint32 {
			return [3]uint32{}
		}
		items[i] = uint32(n)
	}
	return items
}

// inClusters reports whether the packet is AMD's extended dispatch, as gfx1250 has it, which counts
// clusters of workgroups. Its format is where HSA's has its number of dimensions, and its own follows.
func (p *Packet) inClusters() bool {
	const extendedDispatchFormat = 3
	return p[2] == extendedDispatchFormat && (Type(p[0]) == Vendor || p.Consumed() && p[3] != 0)
}

// Scratch returns the bytes of private memory that each of a kernel's work-items has.
func (p *Packet) Scratch() uint32 { return p.u32(24) }

// LDS returns the bytes of shared memory that each of a kernel's workgroups has.
func (p *Packet) LDS() uint32 { return p.u32(28) }

// KernelObject returns the address of a kernel's descriptor.
func (p *Packet) KernelObject() uint64 { return p.u64(32) }
