package record

import "encoding/json"

// A Kind says what a record's fields and tail mean.
type Kind uint16

// A Library is a block of kinds.
type Library uint16

// The blocks.
const (
	OfCore Library = iota
	OfCUDA
	OfNCCL
	OfNVTX
	OfHSA
	OfHIP
	OfProfiler
	OfKFD
	OfTracepoint
	OfPython
	OfMath
	OfAgent
	OfState
)

// Library returns the block that a kind is in.
func (k Kind) Library() Library { return Library(k / 32) }

// The kinds that belong to no library. A segment restates each definition before its first use.
const (
	// Clock pairs the record's time with the wall clock. It starts every segment.
	Clock Kind = 1
	// Watermark promises that its source has written all that it has from before the record's time.
	Watermark Kind = 2
	// DefineProcess has a ProcessInfo as its JSON tail.
	DefineProcess Kind = 3
	// DefineThread has the thread's name as its tail.
	DefineThread Kind = 4
	// DefineCall has the function's name as its tail.
	DefineCall Kind = 5
	// DefineAddress has a file's name, a NUL and a symbol as its tail. Either may be empty.
	DefineAddress Kind = 6
	// Note has a NoteInfo as its JSON tail.
	Note Kind = 7
	// Lost says that the ring was full.
	Lost Kind = 8
	// Gap ends a time in which calls went unseen. Its JSON tail is a NoteInfo that says why.
	Gap Kind = 9
	// Detach says that a process is no longer traced.
	Detach Kind = 10
	// End closes a capture that was not cut short.
	End Kind = 11
	// Return ends the thread's open call of the same function.
	Return Kind = 12
	// DefineGPU describes an AMD GPU as its driver does.
	DefineGPU Kind = 13
	// DefinePlace says which device a handle of ROCr's belongs to: an agent, a memory pool or a queue.
	DefinePlace Kind = 14
	// Stop says that calls and their returns are no longer recorded. The times of earlier work may follow.
	Stop Kind = 21
)

// ClockUnix is Unix time in nanoseconds.
const ClockUnix Field = 0

// CallFlags holds the flags below.
const CallFlags Field = 0

// The flags of a DefineCall record.
const (
	// CallReturns says that a Return record follows, unless the process has NoReturns.
	CallReturns = 1 << iota
	// CallPerThread says that stream 0 means the thread's own stream.
	CallPerThread
	// CallNests says that the function may call other probed ones.
	CallNests
)

// The fields of a DefineAddress record.
const (
	AddressValue Field = iota
	// AddressInFile is the address as the file's own symbols and debuggers give it.
	AddressInFile
	AddressFlags
	// AddressInSymbol is the offset from the symbol's start, for an address in GPU code.
	AddressInSymbol
)

// The flags of a DefineAddress record.
const (
	// AddressStartsSymbol says that the address is the symbol's own, and not merely inside it.
	AddressStartsSymbol = 1 << iota
	// AddressLookedUp says that the address is a handle, and the symbol what it was looked up by.
	AddressLookedUp
	// AddressInNCCL says that NCCL is linked into the file.
	AddressInNCCL
)

// LostTotal counts the process's lost records since the attach.
const LostTotal Field = 0

// GapSince is when the gap began.
const GapSince Field = 0

// The fields of a Detach record.
const (
	DetachHits Field = iota
	// DetachCost is the estimated cost of the hits, in nanoseconds.
	DetachCost
	DetachLostTotal
)

// ReturnStatus is what the function returned. The fields after it depend on the function.
const ReturnStatus Field = 0

// ProcessInfo describes one program image of a process.
type ProcessInfo struct {
	Host string `json:"host"`
	PID  int    `json:"pid"`
	// Start is in clock ticks since boot.
	Start   uint64 `json:"start"`
	Execs   int    `json:"execs"`
	Command string `json:"command"`
	// Attached is when the process began to be recorded.
	Attached int64 `json:"attached"`
	// Environment holds the variables that launchers use for ranks, and no others.
	Environment map[string]string `json:"environment,omitempty"`
	// NoReturns says that return probes could have harmed the process, and were left out.
	NoReturns bool `json:"no_returns,omitempty"`
	// NoStacks says that the user asked for none.
	NoStacks bool `json:"no_stacks,omitempty"`
}

// RankVariables pairs the variables in which launchers put a process's rank and the job's size.
// An inner launcher comes before one that may have started it.
var RankVariables = [...]struct{ Rank, Size string }{
	{"RANK", "WORLD_SIZE"},
	{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
	{"SLURM_PROCID", "SLURM_NTASKS"},
}

// NoteInfo says what cannot be seen, why, and what would cure it.
type NoteInfo struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Cure    string `json:"cure,omitempty"`
}

// Encode returns the tail of a Note or a Gap record.
func (n NoteInfo) Encode() []byte {
	encoded, _ := json.Marshal(n) // strings always encode
	return encoded
}
