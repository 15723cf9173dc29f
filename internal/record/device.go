package record

import "fmt"

// A PCI is the address of an AMD GPU: its domain above the 16 bits of KFD's location id.
type PCI uint64

// NewPCI returns the address that KFD's topology gives as a domain and a location id.
func NewPCI(domain, location uint32) PCI { return PCI(domain)<<16 | PCI(location&0xffff) }

// String returns the address as lspci -D prints it.
func (p PCI) String() string {
	return fmt.Sprintf("%04x:%02x:%02x.%x", uint64(p>>16), uint64(p>>8&0xff), uint64(p>>3&0x1f), uint64(p&7))
}

// The fields of a DefineGPU record.
const (
	GPUAddress Field = iota
	// GPUID is KFD's.
	GPUID
	// GPUTicks is the GPU's clock at GPUTime. An earlier pair follows, to give its rate.
	GPUTicks
	GPUTime
	GPUEarlierTicks
	GPUEarlierTime
)

// The fields of a DefinePlace record.
const (
	PlaceHandle Field = iota
	// PlaceGPU is a PCI, and is absent for the host.
	PlaceGPU
	// PlaceIndex is there for a GPU's agent, and is its place in ROCr's list of them.
	PlaceIndex
	// PlaceQueueID is there for a queue, and tells it from others that have had its address.
	PlaceQueueID
)
