// Package hsaagent finds which device one of ROCr's handles belongs to, by reading the runtime's
// objects in a live process.
//
// A handle is the address of a C++ object whose layout changes between releases, and the libraries
// are stripped. So an object is recognised by the check word that ROCr keeps in it, and a field by
// its neighbours. What does not fit is not found.
package hsaagent

import (
	"encoding/binary"
	"io"

	"github.com/gtrace/gtrace/internal/record"
)

// A Place is the host or one GPU.
type Place struct {
	Host bool
	GPU  record.PCI
}

// A Finder reads one process. It remembers nothing, since a handle can be used again after its
// object has gone, and it is safe for concurrent use.
type Finder struct {
	memory      io.ReaderAt
	libraryData [][2]uint64
}

// NewFinder takes the process's memory, and the start and end of each writable segment of its
// libhsa-runtime64, .bss included.
func NewFinder(memory io.ReaderAt, libraryData [][2]uint64) *Finder {
	return &Finder{memory: memory, libraryData: libraryData}
}

// The values of core::Agent::DeviceType.
const (
	gpuDevice = 0
	cpuDevice = 1
)

// Agent returns where an hsa_agent_t is.
func (f *Finder) Agent(handle uint64) (Place, bool) {
	const searched = 1536
	if !f.is(handle, agentClass) {
		return Place{}, false
	}
	object := f.read(handle, searched)
	switch device, ok := deviceType(handle, wordsOf(object)); {
	case ok && device == cpuDevice:
		return Place{Host: true}, true
	case ok && device == gpuDevice:
		address, found := pciAddress(object)
		return Place{GPU: address}, found
	}
	return Place{}, false
}

// deviceType finds the node's number and the device's type, which follow the agent's own handle.
// In newer releases a vector lies between.
func deviceType(handle uint64, object []uint64) (uint64, bool) {
	const lastPlaceOfHandle, maxNode = 5, 1 << 16
	for i := firstField; i <= lastPlaceOfHandle && i+vectorWords+1 < len(object); i++ {
		if object[i] != handle {
			continue
		}
		rest := object[i+1:]
		if _, ok := vectorLength(rest); ok {
			rest = rest[vectorWords:]
		}
		return rest[0] >> 32, uint32(rest[0]) < maxNode
	}
	return 0, false
}

// pciAddress finds the HsaNodeProperties inside a GPU's agent. Releases have added fields before
// VendorId, but none between there and Domain.
func pciAddress(object []byte) (record.PCI, bool) {
	const (
		amd              = 0x1002
		firstRenderMinor = 128
		maxMinor         = 1 << 20
		// These count from VendorId. The first two are with and without OverrideEngineId.
		waveSizeBack, oldWaveSizeBack       = 32, 28
		locationAt, renderMinorAt, domainAt = 4, 24, 252
	)
	field := func(at int) uint32 { return binary.LittleEndian.Uint32(object[at:]) }
	isWaveSize := func(at int) bool { return field(at) == 32 || field(at) == 64 }
	for vendor := waveSizeBack; vendor+domainAt+4 <= len(object); vendor += 4 {
		location, minor := field(vendor+locationAt), field(vendor+renderMinorAt)
		if uint16(field(vendor)) == amd && location <= 0xffff && minor >= firstRenderMinor && minor < maxMinor &&
			(isWaveSize(vendor-waveSizeBack) || isWaveSize(vendor-oldWaveSizeBack)) {
			return record.NewPCI(field(vendor+domainAt), location), true
		}
	}
	return 0, false
}

// Pool returns where an hsa_amd_memory_pool_t or an hsa_region_t is.
func (f *Finder) Pool(handle uint64) (Place, bool) {
	// Only a few flags come before the owner.
	const searched = 3
	if !f.is(handle, regionClass) {
		return Place{}, false
	}
	return f.firstAgent(f.words(handle+firstField*wordSize, searched))
}

func (f *Finder) firstAgent(candidates []uint64) (Place, bool) {
	for _, candidate := range candidates {
		if f.is(candidate, agentClass) {
			return f.Agent(candidate)
		}
	}
	return Place{}, false
}
