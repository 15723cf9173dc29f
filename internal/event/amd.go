package event

// A Packet is a place in an AMD GPU's queue, and what a kernel's packet says beyond its shape.
type Packet struct {
	// Queue is ROCr's number for the queue, and Index the packet's place in it.
	Queue, Index uint64
	// WorkItems is a kernel's size in threads, which need not fill its last block.
	WorkItems [3]uint32
	// Scratch is in bytes for each work-item, and LDS for each workgroup.
	Scratch, LDS Optional[uint64]
}

// A DriverEvent holds the details of what AMD's kernel driver did. One that has a start and an end
// has an Observed span with no error, since the driver read the host's clock at both.
type DriverEvent struct {
	// Trigger is its cause, such as "gpu_fault" or "userptr".
	Trigger string
	// Error is the driver's code for a migration that failed.
	Error Optional[int64]
	// Access is "read" or "write" for a page fault.
	Access string
	// Outcome is how a page fault was resolved, or how a tracepoint's work ended.
	Outcome string
	// Tracepoint is "system:name" for an event that came from one.
	Tracepoint string
	// StartUnseen marks an end whose start is not in the trace. The event's Time is that of the end.
	StartUnseen bool
	// Boottime is the event's Time as the driver gave it, in nanoseconds since the machine booted.
	Boottime Optional[int64]
	// Throttle is the mask of the reasons for which a GPU was throttled.
	Throttle Optional[uint64]
	// GPU, From and To are the event's own, as ROCr's log names them.
	GPU, From, To Agent
}

// An Agent is what is known of a GPU that a line of the driver names. The zero Agent is the host.
type Agent struct {
	// ID is KFD's, or 0.
	ID uint32
	// Index is the GPU's place in ROCr's list, if Handle is not 0.
	Index uint32
	// Handle is the process's hsa_agent_t, or 0.
	Handle uint64
}

// An Activity holds the details of a record of the job's own profiler.
type Activity struct {
	// Work is "kernel", "copy" or "barrier".
	Work string
	// Correlation, Device and Queue are numbered as the profiler numbers them.
	Correlation, Device, Queue Optional[uint64]
}

// A Sample holds the details of a sample of a GPU's program counter.
type Sample struct {
	// Offset is from the start of the function that names the event.
	Offset              Optional[uint64]
	ShaderEngine, Cycle Optional[uint64]
}

// The names of the kfd events that hold up a GPU's work for as long as they last.
const (
	Migrate       = "migrate"
	PageFault     = "page_fault"
	QueueEviction = "queue_eviction"
)

// The names of the other kfd events that come from the driver's event stream.
const (
	Unmap              = "unmap"
	RestoreRescheduled = "restore_rescheduled"
	VMFault            = "vm_fault"
	ThermalThrottle    = "thermal_throttle"
	Reset              = "reset"
	ProcessStart       = "process_start"
	ProcessEnd         = "process_end"
	// UnknownLine has the line as its Message.
	UnknownLine = "unknown"
)

// The names of the counters of a process's bytes that have migrated to a GPU, and back from it.
const (
	MigratedToGPU  = "migrated_to_gpu"
	MigratedToHost = "migrated_to_host"
)

// Host is the value of From and To for system memory.
const Host = "host"

func (f fields) amd(e *Event) {
	if p := e.Packet; p != nil {
		f.Uint(KeyQueue, p.Queue)
		f.Uint(KeyPacket, p.Index)
		f.dims(KeyWorkItems, p.WorkItems)
		f.optionalUint(KeyScratch, p.Scratch)
		f.optionalUint(KeyLDS, p.LDS)
	}
	f.text(KeyCodeObject, e.CodeObject)
	if d := e.Driver; d != nil {
		f.text(KeyTrigger, d.Trigger)
		f.optionalInt64(KeyDriverError, d.Error)
		f.text(KeyAccess, d.Access)
		f.text(KeyOutcome, d.Outcome)
		f.text(KeyTracepoint, d.Tracepoint)
		f.flag(KeyStartUnseen, d.StartUnseen)
		f.optionalInt64(KeyBoottime, d.Boottime)
		if d.Throttle.OK {
			f.Hex(KeyThrottle, d.Throttle.Value)
		}
	}
	if a := e.Activity; a != nil {
		f.text(KeyWork, a.Work)
		f.optionalUint(KeyCorrelation, a.Correlation)
		f.optionalUint(KeyProfilerDevice, a.Device)
		f.optionalUint(KeyProfilerQueue, a.Queue)
	}
	if s := e.Sample; s != nil {
		f.optionalUint(KeyOffset, s.Offset)
		f.optionalUint(KeyShaderEngine, s.ShaderEngine)
		f.optionalUint(KeyCycle, s.Cycle)
	}
}
