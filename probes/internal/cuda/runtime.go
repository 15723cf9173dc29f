package cuda

import (
	"slices"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

// Runtime is the table of libcudart, shared or linked into another file.
var Runtime = probe.Table{Name: "CUDA runtime", Calls: slices.Concat(
	probe.WithTwins("_ptsz", runtimeLaunches, calledFrom(record.Waits, "cudaStreamSynchronize"),
		calledFrom(record.Work, "cudaMemcpyAsync", "cudaMemcpy2DAsync"), calledFrom(record.Kept, "cudaGraphLaunch")),
	probe.WithTwins("_ptds", calledFrom(record.Work, "cudaMemcpy", "cudaMemcpy2D")),
	calledFrom(record.Waits, "cudaDeviceSynchronize", "cudaEventSynchronize"), runtimeLookups,
)}

// calledFrom gives a wait or a copy its caller in the job, where the driver would see the runtime.
func calledFrom(group record.Group, symbols ...string) (calls []probe.Call) {
	for _, symbol := range symbols {
		calls = append(calls, probe.Call{Symbol: symbol, OnlyNames: true, ShedWith: group, Entry: &probe.Record{
			Kind: record.CalledFrom, Fields: probe.Fields{record.CallerAddress: probe.Caller},
		}})
	}
	return calls
}

var runtimeLaunches = []probe.Call{
	// A dim3 is passed in two registers, with x in the low half of the first.
	runtimeLaunch("cudaLaunchKernel", arg(0), arg(1).Int()),
	runtimeLaunch("cudaLaunchCooperativeKernel", arg(0), arg(1).Int()),
	runtimeLaunch("cudaLaunchKernelExC", arg(1), arg(0).At(0, 4)),
	// From CUDA 13 a host stub passes a handle from __cudaGetKernel, and not itself.
	runtimeLaunch("__cudaLaunchKernel", arg(0), arg(1).Int()),
}

var runtimeLookups = []probe.Call{
	{Symbol: "__cudaGetKernel", Return: lookup(out(0), none, arg(1)), OnlyNames: true},
	{Symbol: "cudaGetKernel", Return: lookup(out(0), none, arg(1)), OnlyNames: true},
	// NCCL calls its own copy before each launch, and its plans name the kernel for less.
	{Symbol: "cudaGetFuncBySymbol", Return: lookup(out(0), none, arg(1)), OnlyNames: true, NotBeside: "ncclAllReduce"},
}

func runtimeLaunch(symbol string, function, gridX probe.Value) probe.Call {
	return probe.Call{Symbol: symbol, OnlyNames: true, Entry: &probe.Record{Kind: record.RuntimeLaunch, Fields: probe.Fields{
		record.LaunchFunction: function, record.LaunchCaller: probe.Caller, record.LaunchGridX: gridX,
	}}}
}
