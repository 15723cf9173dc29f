package record

import "encoding/binary"

// The kinds of ROCr.
const (
	// Packet has an AQL packet as its tail. One packet may be recorded more than once.
	Packet Kind = 128
	// SignalState is the state of a completion signal.
	SignalState Kind = 129
	// QueueProgress has a Progress for each queue whose indexes have moved.
	QueueProgress Kind = 130
	// PoolAlloc is an allocation, whose Return has the AllocatedAddress.
	PoolAlloc Kind = 131
	// PoolFree ends an allocation.
	PoolFree Kind = 132
	// Access gives agents access to memory.
	Access Kind = 133
	// AgentCopy is a memory copy.
	AgentCopy Kind = 134
	// CodeObject is a change in the GPU code that is loaded. Its tail is the object's URI, if known.
	CodeObject Kind = 135
	// KernelSymbol follows the load of its code object, and has a kernel's name as its tail.
	KernelSymbol Kind = 136

	// The recorder turns the rest into definitions and the two kinds above, so no capture holds one.

	// QueueCreated has made a queue, and QueueDestroying is about to end one.
	QueueDestroying Kind = 153
	QueueCreated    Kind = 154
	// Frozen has made an executable ready to run.
	Frozen Kind = 155
	// Destroying and Destroyed are the two ends of the call that unloads an executable.
	Destroying Kind = 156
	Destroyed  Kind = 157
	// SymbolFound has looked up the name in its tail.
	SymbolFound Kind = 158
	// SymbolInfo has read an attribute of a symbol.
	SymbolInfo Kind = 159
)

// The fields of Packet records.
const (
	// PacketQueue is the address of an amd_queue_t.
	PacketQueue Field = iota
	PacketQueueID
	// PacketProfiling is not 0 if the GPU writes times into the queue's completion signals.
	PacketProfiling
	// PacketRung is the doorbell's value.
	PacketRung
	// The two indexes were the queue's at some moment between the record's time and PacketReadBy.
	PacketReadIndex
	PacketWriteIndex
	PacketReadBy
	PacketIndex
)

// The fields of QueueCreated and QueueDestroying records.
const (
	QueueAddress Field = iota
	QueueID
	QueueAgent
)

// The fields of SignalState records. Times are in ticks of the GPU's clock.
const (
	SignalHandle Field = iota
	SignalValue
	SignalStart
	SignalEnd
	// SignalCopyStart and SignalCopyEnd are written by a copy engine.
	SignalCopyStart
	SignalCopyEnd
	// SignalReadAfter is when the poller began to read it.
	SignalReadAfter
	// SignalHostStart and SignalHostEnd are what ROCr told the job that the times are on the host.
	SignalHostStart
	SignalHostEnd
)

// The fields of QueueProgress records. Each index was read after ProgressBegan, and the one before
// it after ProgressPrevious.
const (
	ProgressBegan Field = iota
	ProgressPrevious
)

// The fields of PoolAlloc and PoolFree records.
const (
	PoolHandle Field = iota
	PoolBytes
	// PoolAddress is what is freed.
	PoolAddress
)

// The fields of Access records.
const (
	AccessAddress Field = iota
	AccessBytes
	AccessAgentCount
	// AccessAgents starts up to MaxAccessAgents handles. Those past the count mean nothing.
	AccessAgents

	MaxAccessAgents = 12
)

// The fields of AgentCopy records. The size is the product of width, height and depth.
const (
	AgentCopyFrom Field = iota
	AgentCopyTo
	AgentCopyWidth
	AgentCopyHeight
	AgentCopyDepth
	// AgentCopySignal is absent for a copy that blocks.
	AgentCopySignal
	// AgentCopyBy and AgentCopyDirection take the place of the two ends.
	AgentCopyBy
	AgentCopyDirection
)

// The values of AgentCopyDirection and ScopeDirection, which ROCr and HIP number alike.
const (
	HostToHost = iota
	HostToDevice
	DeviceToHost
	DeviceToDevice
)

// The fields of CodeObject records. A KernelSymbol has the address of its descriptor.
const (
	CodeAddress Field = iota
	CodeBytes
	CodeChange
)

// The values of CodeChange.
const (
	// CodePresent was loaded before the attach.
	CodePresent = iota
	CodeLoaded
	CodeUnloaded
)

// The fields of the records about executables and their symbols.
const (
	Executable Field = iota
	SymbolHandle
	SymbolName
	SymbolAttribute
	SymbolValue
)

// SymbolKernelObject is HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT.
const SymbolKernelObject = 22

// A Progress is one queue's entry in the tail of a QueueProgress record.
type Progress struct {
	Queue, QueueID uint64
	// Before and After are the read index at the previous reading and at this one.
	Before, After uint64
	// WrittenBefore is the write index at the previous reading.
	WrittenBefore uint64
}

// ProgressSize is the size of a Progress in a tail.
const ProgressSize = 40

// Append adds the entry to a tail.
func (p Progress) Append(tail []byte) []byte {
	for _, word := range [...]uint64{p.Queue, p.QueueID, p.Before, p.After, p.WrittenBefore} {
		tail = binary.LittleEndian.AppendUint64(tail, word)
	}
	return tail
}

// ProgressAt returns the entry that a tail of at least ProgressSize starts with.
func ProgressAt(tail []byte) Progress {
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(tail[8*i:]) }
	return Progress{word(0), word(1), word(2), word(3), word(4)}
}
