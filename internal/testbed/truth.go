package testbed

import (
	"slices"
	"strings"
)

// Truth is what one rank really did. Times are Unix nanoseconds.
type Truth struct {
	Calls  []Call       // made by the job, in the order in which they began; not NCCL's own CUDA calls
	Device []DeviceWork // run by the simulator, in the order in which it ended; NCCL's work included
	Runs   []CallRun    // of the job's collectives, sends and receives, in the order of their launches
	CUPTI  []CUPTICall  // made by anyone
}

// A Kind says what a Call does.
type Kind string

// The kinds of call.
const (
	KindCollective       Kind = "collective" // sends and receives too
	KindGroupStart       Kind = "group_start"
	KindGroupEnd         Kind = "group_end"
	KindCommInit         Kind = "comm_init"
	KindCommSplit        Kind = "comm_split"
	KindCommDestroy      Kind = "comm_destroy"
	KindKernel           Kind = "kernel"
	KindLookup           Kind = "lookup"
	KindCopy             Kind = "copy"
	KindMemset           Kind = "memset"
	KindAlloc            Kind = "alloc"
	KindFree             Kind = "free"
	KindWait             Kind = "wait" // the host blocks on a stream, an event or the context
	KindQuery            Kind = "query"
	KindEventRecord      Kind = "event_record"
	KindStreamWait       Kind = "stream_wait"
	KindCaptureBegin     Kind = "capture_begin"
	KindCaptureEnd       Kind = "capture_end"
	KindGraphInstantiate Kind = "graph_instantiate"
	KindGraphLaunch      Kind = "graph_launch"
	KindRangePush        Kind = "range_push"
	KindRangePop         Kind = "range_pop"
	KindRangeStart       Kind = "range_start"
	KindRangeEnd         Kind = "range_end"
	KindMark             Kind = "mark"
	KindGEMM             Kind = "gemm"
	KindOther            Kind = "other"
)

// A Naming says how a tracer can learn a kernel's name.
type Naming string

// The ways in which the jobs refer to kernels.
const (
	ByStub              Naming = "stub"
	ByStubWithoutSymbol Naming = "stub_without_symbol"
	ByLookupBeforeGate  Naming = "lookup_before_gate"
	ByLookupAfterGate   Naming = "lookup_after_gate"
	ByFuncBySymbol      Naming = "func_by_symbol" // cudaGetFuncBySymbol, and then a driver launch
	ByCUDA13Handle      Naming = "cuda13_handle"  // got at the first launch
)

// The handles of CUDA's two default streams.
const (
	LegacyStream    = 1
	PerThreadStream = 2
)

// A Call is one call of the job's into CUDA, NCCL or NVTX. Fields that do not apply are zero.
type Call struct {
	API      string `json:"api"` // the exported symbol
	Kind     Kind   `json:"kind"`
	TID      int    `json:"tid"`  // in the job's pid namespace
	Step     int    `json:"step"` // from 0, counting the warm-up; -1 in set-up and tear-down
	Before   int64  `json:"before_ns"`
	After    int64  `json:"after_ns"` // 0 if it has not returned
	Result   int64  `json:"result"`
	Captured bool   `json:"captured"` // made during a graph's capture

	// Name is an operation ("AllReduce"; "Broadcast" for ncclBcast too), a demangled kernel, an NVTX
	// name, or a new communicator's commName. It holds the job's bytes, which may not be UTF-8.
	Name      string `json:"name"`
	Stream    uint64 `json:"stream"` // as passed; see DeviceStream
	Event     uint64 `json:"event"`
	Graph     uint64 `json:"graph"`
	GraphExec uint64 `json:"graph_exec"`

	Comm       string `json:"comm"` // the job's label: world, second, late, split0 or split1
	Parent     string `json:"parent"`
	CommHandle uint64 `json:"comm_handle"` // may be 0 for a non-blocking split
	Rank       int    `json:"rank"`
	NRanks     int    `json:"nranks"`
	Count      uint64 `json:"count"`
	DType      string `json:"dtype"` // "float32", "bfloat16", ...
	Peer       *int   `json:"peer"`
	Root       *int   `json:"root"`
	Group      int    `json:"group"` // numbers the outermost groups from 1
	// Seq is the number that NCCL gives this collective from 2.26 on, or nil if it gives none: the
	// count of earlier ones of its type on its communicator. Within a group that is NCCL's order,
	// which is not that of the calls.
	Seq *uint64 `json:"seq"`

	Mangled  string    `json:"mangled"`
	Naming   Naming    `json:"naming"`
	Caller   string    `json:"caller"`   // demangled; set where the launch names no stub
	Function uint64    `json:"function"` // the CUfunction or CUkernel, where the job holds one
	Grid     [3]uint32 `json:"grid"`
	Block    [3]uint32 `json:"block"`

	// A matrix product, in cuBLAS's column-major terms. DType is that of its inputs.
	Batch int    `json:"batch"`
	M     int    `json:"m"`
	N     int    `json:"n"`
	K     int    `json:"k"`
	Trans string `json:"trans"` // such as "TN"

	Bytes     uint64 `json:"bytes"`     // of a free too; count x type size for a collective
	Direction string `json:"direction"` // HtoD, DtoH, DtoD or PtoP
	Memory    string `json:"memory"`    // device, managed or host
	Address   uint64 `json:"address"`   // allocated or freed
}

// DeviceStream returns the stream that the call's work runs on, with 0 resolved.
func (c Call) DeviceStream() uint64 {
	switch {
	case c.Stream != 0:
		return c.Stream
	case strings.HasSuffix(c.API, "_ptsz"), strings.HasSuffix(c.API, "_ptds"):
		return PerThreadStream
	default:
		return LegacyStream
	}
}

// DeviceWork is a kernel, a copy or a memset that has finished.
type DeviceWork struct {
	Kind     Kind   `json:"kind"`
	Step     int    `json:"step"`
	Stream   uint64 `json:"stream"`    // never 0
	Submit   int64  `json:"submit_ns"` // within the call that launched it
	Start    int64  `json:"start_ns"`
	End      int64  `json:"end_ns"`
	Replayed bool   `json:"replayed"` // launched by a graph

	// What CUPTI's record says, or would say.
	Device      int    `json:"device"`
	StreamID    uint32 `json:"stream_id"`
	Correlation uint32 `json:"correlation"` // 0 until CUPTI has had a client
	GraphNode   uint64 `json:"graph_node"`
	Recorded    bool   `json:"recorded"` // it was given a place in a client's buffer

	Name  string    `json:"name"` // mangled
	Grid  [3]uint32 `json:"grid"`
	Block [3]uint32 `json:"block"`

	Bytes     uint64 `json:"bytes"`
	Direction string `json:"direction"`

	Comm           string `json:"comm"`            // set for NCCL's kernels
	HasCollectives bool   `json:"has_collectives"` // and not only sends and receives
	NetworkSlices  int    `json:"network_slices"`  // exchanged with NCCL's proxy thread
	Tasks          []Task `json:"tasks"`           // from NCCL 2.22 on
}

// Of returns the calls of the given kinds.
func (t Truth) Of(kinds ...Kind) []Call {
	return filter(t.Calls, func(call Call) bool { return slices.Contains(kinds, call.Kind) })
}

// Between returns the calls made and the work submitted in a span of time.
func (t Truth) Between(from, to int64) Truth {
	return Truth{
		Calls:  filter(t.Calls, func(call Call) bool { return from <= call.Before && call.Before < to }),
		Device: filter(t.Device, func(work DeviceWork) bool { return from <= work.Submit && work.Submit < to }),
		Runs:   filter(t.Runs, func(run CallRun) bool { return from <= run.Kernel.Submit && run.Kernel.Submit < to }),
		CUPTI:  filter(t.CUPTI, func(call CUPTICall) bool { return from <= call.Time && call.Time < to }),
	}
}

func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}
