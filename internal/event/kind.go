package event

// A Kind says what an event is, and so which of its fields apply.
type Kind uint8

// The kinds of event.
const (
	// KindCollective is an NCCL collective, send or receive.
	KindCollective Kind = iota + 1
	// KindKernel is a kernel launch.
	KindKernel
	// KindGraph is the replay of a graph. Where its nodes have events of their own, it has no span.
	KindGraph
	// KindCopy is a memory copy.
	KindCopy
	// KindAlloc is an allocation.
	KindAlloc
	// KindFree ends an allocation.
	KindFree
	// KindWait is the host waiting for a stream, an event or a context.
	KindWait
	// KindRange is a range that the job named. It may overlap others without nesting.
	KindRange
	// KindMark is a moment that the job named.
	KindMark
	// KindGroup runs from the outermost ncclGroupStart to the return of its ncclGroupEnd.
	KindGroup
	// KindComm is the creation, split or destruction of a communicator.
	KindComm
	// KindCounter is a sample of a value that changes over time.
	KindCounter
	// KindLost is a stretch of HostDuration in which calls went unseen.
	KindLost
	// KindNote says what gtrace could not see, and why. Its Name is a stable code.
	KindNote
	// KindProcess sums up a traced process. It covers the time for which the probes were in, and
	// comes after the process's other events.
	KindProcess
	// KindBarrier is a packet in an AMD GPU's queue that runs no kernel.
	KindBarrier
	// KindAccess gives a device access to memory.
	KindAccess
	// KindCodeObject is the load or unload of a file of GPU code.
	KindCodeObject
	// KindKernelSymbol is a kernel that has come with a code object.
	KindKernelSymbol
	// KindKFD is something that AMD's kernel driver did.
	KindKFD
	// KindActivity is the job's own profiler's record of some work, which may have an event of its
	// own as well.
	KindActivity
	// KindSample is where a GPU's program counter was at one moment.
	KindSample
	// KindGEMM is a call that multiplies matrices, and KindAttention one of flash attention. Each has the
	// Launch of its first kernel, their Count, and a span from the first to the last.
	KindGEMM
	KindAttention
	// KindGC is a run of Python's garbage collector.
	KindGC
	// KindMemset fills memory on an NVIDIA GPU. Only the agent sees it.
	KindMemset
	// KindState is part of what a snapshot found in a process.
	KindState
)

var kindNames = [...]string{
	KindCollective: "collective",
	KindKernel:     "kernel",
	KindGraph:      "graph",
	KindCopy:       "copy",
	KindAlloc:      "alloc",
	KindFree:       "free",
	KindWait:       "wait",
	KindRange:      "range",
	KindMark:       "mark",
	KindGroup:      "group",
	KindComm:       "comm",
	KindCounter:    "counter",
	KindLost:       "lost",
	KindNote:       "note",
	KindProcess:    "process",

	KindBarrier:      "barrier",
	KindAccess:       "access",
	KindCodeObject:   "code_object",
	KindKernelSymbol: "kernel_symbol",
	KindKFD:          "kfd",
	KindActivity:     "activity",
	KindSample:       "pc_sample",

	KindGEMM:      "gemm",
	KindAttention: "attention",
	KindGC:        "gc",
	KindMemset:    "memset",
	KindState:     "state",
}

// String returns the kind's name in JSON.
func (k Kind) String() string {
	if int(k) >= len(kindNames) {
		return ""
	}
	return kindNames[k]
}

// Timing says where the times of a Span came from.
type Timing uint8

// The sources of a span's times, from worst to best.
const (
	// Untimed work has no span.
	Untimed Timing = iota
	// Bound work ran somewhere between its launch and a later wait that returned.
	Bound
	// Observed work was watched from the host as it progressed.
	Observed
	// Device times were read from the GPU's own clock.
	Device
)

// String returns the timing's name in JSON.
func (t Timing) String() string {
	switch t {
	case Bound:
		return "bound"
	case Observed:
		return "observed"
	case Device:
		return "device"
	default:
		return ""
	}
}

// The values of Event.NamedBy, from best to worst.
const (
	ByCodeObject = "code_object"
	ByCUPTI      = "cupti"
	ByStub       = "stub"
	ByLookup     = "lookup"
	ByGEMM       = "gemm"
	ByCaller     = "caller"
)

// NoteCutShort is the Name of the note that ends a capture which stops before its trace did.
const NoteCutShort = "capture_cut_short"
