package record

// The kinds of the job's own roctracer and rocprofiler. Their structs are unions, so a probe reads
// every variant's fields, and only those of the record's own variant mean anything.
const (
	// TracerActivity is an activity_record_t that a tool has read from roctracer's pool. Its tail may
	// be a kernel's name.
	TracerActivity Kind = 192
	// CallbackActivity is an activity_record_t on its way to the callback of InitActivityCallback.
	CallbackActivity Kind = 193
	// ProfilerActivity is a record that a tool has read from a buffer of rocprofiler's second API.
	ProfilerActivity Kind = 194
	// ProfilerKernelName has as its tail the name of the kernel in DispatchKernel.
	ProfilerKernelName Kind = 195
)

// The fields of all four kinds.
const (
	ActivityDomain Field = iota
	// ActivityOp is one of the operations below. A ProfilerActivity of HIP's has its command here.
	ActivityOp
	// ActivityCommand is HIP's type of command, which is numbered as OpenCL's.
	ActivityCommand
	ActivityCorrelation
	ActivityBegin
	ActivityEnd
	ActivityDevice
	ActivityQueue
	// ActivityDetail is a copy's size, or points to a kernel's name.
	ActivityDetail

	SampleEngine
	// SampleClock is the cycle of a sample, or in a ProfilerActivity its time.
	SampleClock
	SamplePC

	// ProfilerVariant is one of the variants below.
	ProfilerVariant
	// ProfilerMayHaveName is 0 in a sample, which ends before the place of a name.
	ProfilerMayHaveName
	// DispatchKernel is rocprofiler's handle for a kernel.
	DispatchKernel
	DispatchDevice
	DispatchQueue
	DispatchBegin
	DispatchEnd
)

// The values of ActivityDomain that concern the GPU. The others are calls on the host.
const (
	DomainHSAOps = 1
	DomainHIPOps = 2
)

// The values of ActivityOp in those domains.
const (
	OpDispatch = iota
	OpCopy
	OpBarrier
	// OpSample is HSA_OP_ID_RESERVED1, under which roctracer asks rocprofiler for samples.
	OpSample
)

// The values of ProfilerVariant, from rocprofiler_record_kind_t.
const (
	VariantDispatch = 0
	VariantTracer   = 1
	VariantSample   = 3
)

// IsSample reports whether a profiler's record is a sample of a GPU's program counter.
func (r Record) IsSample() bool {
	domain, known := r.Get(ActivityDomain)
	switch r.Kind() {
	case ProfilerActivity:
		return r.OrZero(ProfilerVariant) == VariantSample
	case CallbackActivity:
		// rocprofiler leaves the domain blank, for the callback to fill in.
		if known && domain == 0 {
			return true
		}
	case TracerActivity:
	default:
		return false
	}
	return domain == DomainHSAOps && r.OrZero(ActivityOp) == OpSample
}
