// Package cuda says what to probe in NVIDIA's driver and runtime.
//
// Every launch, copy and wait ends in an exported function of the driver, whichever runtime makes
// it and however that is linked. So the driver is where calls are counted, and the runtime is
// probed only to learn which kernel a launch is.
package cuda

import (
	"slices"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/elffile"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

// Driver is the table of libcuda.
var Driver = probe.Table{Name: "CUDA driver", Calls: driverCalls, Inspect: inspectDriver}

var driverCalls = slices.Concat(
	probe.WithTwins("_ptsz", launches, streamOrder, graphs, asyncCopies, streamMemory),
	probe.WithTwins("_ptds", blockingCopies),
	withoutStream, memory, lookups,
)

// GPU-sharing layers and lazy loaders define the driver's functions too, and call the real ones.
func inspectDriver(file *elffile.File, _ elffile.Functions) probe.Build {
	return probe.Build{Calls: driverCalls, MayForward: file.SOName() != "libcuda.so.1"}
}

var arg = probe.Arg

// legacyStream is CU_STREAM_LEGACY's other name, which a per-thread twin reads as its own stream.
var legacyStream = probe.Constant(0)

var launches = []probe.Call{
	{Symbol: "cuLaunchKernel", Entry: launch(arg(0), argDimensions, arg(8))},
	{Symbol: "cuLaunchCooperativeKernel", Entry: launch(arg(0), argDimensions, arg(8))},
	{Symbol: "cuLaunchKernelEx", Entry: launch(arg(1), configDimensions, arg(0).At(32, 8))},
}

var streamOrder = []probe.Call{
	{Symbol: "cuStreamSynchronize", Entry: withCaller(handles(record.Sync, arg(0), none)), Return: probe.Returned},
	{Symbol: "cuStreamQuery", Return: query(arg(0), none)},
	{Symbol: "cuEventRecord", Entry: handles(record.EventRecord, arg(1), arg(0))},
	{Symbol: "cuEventRecordWithFlags", Entry: handles(record.EventRecord, arg(1), arg(0))},
	{Symbol: "cuStreamWaitEvent", Entry: handles(record.StreamWait, arg(0), arg(1))},
}

var graphs = []probe.Call{
	{Symbol: "cuGraphLaunch", Entry: withCaller(graph(record.GraphLaunch, arg(1), none, arg(0)))},
	{Symbol: "cuStreamBeginCapture", Return: succeeded(handles(record.CaptureBegin, arg(0), none))},
	{Symbol: "cuStreamBeginCapture_v2", Return: succeeded(handles(record.CaptureBegin, arg(0), none))},
	{Symbol: "cuStreamBeginCaptureToGraph", Return: succeeded(handles(record.CaptureBegin, arg(0), none))},
	// A capture that failed has ended too.
	{Symbol: "cuStreamEndCapture", Return: graph(record.CaptureEnd, arg(0), out(1), none)},
	{Symbol: "cuGraphInstantiateWithParams", Return: instantiated},
}

var instantiated = succeeded(graph(record.GraphInstantiate, none, arg(1), out(0)))

var withoutStream = []probe.Call{
	{Symbol: "cuCtxSynchronize", Entry: withCaller(handles(record.Sync, none, none)), Return: probe.Returned},
	{Symbol: "cuCtxSynchronize_v2", Entry: withCaller(handles(record.Sync, none, none)), Return: probe.Returned},
	{Symbol: "cuEventSynchronize", Entry: withCaller(handles(record.Sync, none, arg(0))), Return: probe.Returned},
	{Symbol: "cuEventQuery", Return: query(none, arg(0))},

	{Symbol: "cuGraphInstantiate", Return: instantiated},
	{Symbol: "cuGraphInstantiate_v2", Return: instantiated},
	{Symbol: "cuGraphInstantiateWithFlags", Return: instantiated},

	{Symbol: "cuEventDestroy_v2", Entry: handles(record.Destroy, none, arg(0)), ShedWith: record.StreamOrder},
	{Symbol: "cuStreamDestroy_v2", Entry: handles(record.Destroy, arg(0), none)},
	{Symbol: "cuGraphDestroy", Entry: graph(record.Destroy, none, arg(0), none)},
	{Symbol: "cuGraphExecDestroy", Entry: graph(record.Destroy, none, none, arg(0))},

	// These set the block's shape in an earlier call.
	{Symbol: "cuLaunch", Entry: launch(arg(0), oldDimensions(one, one), legacyStream)},
	{Symbol: "cuLaunchGrid", Entry: launch(arg(0), oldDimensions(arg(1).Int(), arg(2).Int()), legacyStream)},
	{Symbol: "cuLaunchGridAsync", Entry: launch(arg(0), oldDimensions(arg(1).Int(), arg(2).Int()), arg(3))},
	// Only the first device's CUDA_LAUNCH_PARAMS is read.
	{Symbol: "cuLaunchCooperativeKernelMultiDevice", Entry: launch(arg(0).At(0, 8), dimensionsAt(8), arg(0).At(40, 8))},
}

var lookups = []probe.Call{
	{Symbol: "cuModuleGetFunction", Return: lookup(out(0), arg(2), none), OnlyNames: true},
	{Symbol: "cuLibraryGetKernel", Return: lookup(out(0), arg(2), none), OnlyNames: true},
	{Symbol: "cuKernelGetFunction", Return: lookup(out(0), none, arg(1)), OnlyNames: true},
}

var (
	none probe.Value
	one  = probe.Constant(1)
)

// out returns the handle or pointer that a call has written to its nth argument.
func out(n int) probe.Value { return arg(n).At(0, 8) }

// dimensions holds a grid and a block, in the order of the fields from record.LaunchGridX on.
type dimensions [6]probe.Value

var (
	argDimensions    = dimensions{arg(1).Int(), arg(2).Int(), arg(3).Int(), arg(4).Int(), arg(5).Int(), arg(6).Int()}
	configDimensions = dimensionsAt(0)
)

func dimensionsAt(offset int) (d dimensions) {
	for i := range d {
		d[i] = arg(0).At(offset+4*i, 4)
	}
	return d
}

func oldDimensions(width, height probe.Value) dimensions { return dimensions{width, height, one} }

func launch(function probe.Value, d dimensions, stream probe.Value) *probe.Record {
	fields := probe.Fields{record.LaunchFunction: function, record.LaunchCaller: probe.Caller, record.LaunchStream: stream}
	for i, v := range d {
		fields[record.LaunchGridX+record.Field(i)] = v
	}
	return &probe.Record{Kind: record.Launch, Fields: fields}
}

func handles(kind record.Kind, stream, event probe.Value) *probe.Record {
	return &probe.Record{Kind: kind, Fields: probe.Fields{record.HandleStream: stream, record.HandleEvent: event}}
}

func withCaller(r *probe.Record) *probe.Record {
	r.Fields[record.HandleCaller] = probe.Caller
	return r
}

func query(stream, event probe.Value) *probe.Record {
	r := handles(record.Query, stream, event)
	r.Fields[record.QueryEntered] = probe.Entered
	return succeeded(r)
}

func graph(kind record.Kind, stream, graph, executable probe.Value) *probe.Record {
	return &probe.Record{Kind: kind, Fields: probe.Fields{
		record.HandleStream: stream, record.HandleGraph: graph, record.HandleExecutable: executable,
	}}
}

func lookup(handle, name, from probe.Value) *probe.Record {
	return succeeded(&probe.Record{Kind: record.Lookup, Text: name, Fields: probe.Fields{
		record.LookupHandle: handle, record.LookupName: name, record.LookupFrom: from,
	}})
}

func succeeded(r *probe.Record) *probe.Record {
	r.OnlyOnSuccess = true
	return r
}
