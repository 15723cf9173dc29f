package record

// The kinds of HIP. Its work is recorded where it reaches ROCr, and these say whose that is. For
// streams, events and the capture of graphs it has the kinds of CUDA.
const (
	// HIPLaunch comes before the Packet of its kernel, and has the fields of a Launch.
	HIPLaunch Kind = 160
	// HIPWait is a call that blocks until the GPU has done something.
	HIPWait Kind = 161
	// HIPEnqueue is a call that gives a stream copies, or kernels of HIP's own.
	HIPEnqueue Kind = 162
	// HIPGraphLaunch replays a graph.
	HIPGraphLaunch Kind = 163
)

// LaunchInItems is there if a HIPLaunch gives its grid in work-items, and not in blocks.
const LaunchInItems = LaunchStream + 1

// The fields of HIPWait, HIPEnqueue and HIPGraphLaunch records. The size of a copy is the product of
// its width and height.
const (
	ScopeStream Field = iota
	ScopeWidth
	ScopeHeight
	ScopeDirection
	ScopeCaller
)

// ForceProfiling is the cure for kernels that have no times from the GPU.
const ForceProfiling = "start the job with GPU_FORCE_QUEUE_PROFILING=1 (HIP_FORCE_QUEUE_PROFILING=1 for HIP 5.2)"
