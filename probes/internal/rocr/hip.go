package rocr

import (
	"strings"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/elffile"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

// HIP is the table of libamdhip64.
var HIP = probe.Table{Name: "HIP", Calls: hipCalls, Inspect: inspectHIP}

var hipCalls = probe.WithTwins("_spt", launches, waits, blockingCopies, enqueues, graphs)

// A tool that is preloaded defines HIP's functions too, and calls the real ones.
func inspectHIP(file *elffile.File, _ elffile.Functions) probe.Build {
	return probe.Build{Calls: hipCalls, MayForward: !strings.HasPrefix(file.SOName(), "libamdhip64")}
}

var launches = []probe.Call{
	// A dim3 is passed in two registers, with x and y in the first.
	launch("hipLaunchKernel", packedDimensions, arg(7)),
	launch("hipExtLaunchKernel", packedDimensions, arg(7)),
	launch("hipLaunchCooperativeKernel", packedDimensions, arg(7)),
	launch("hipModuleLaunchKernel", argDimensions, arg(8)),
	launch("hipModuleLaunchCooperativeKernel", argDimensions, arg(8)),
	// These came with ROCm 7.
	launchWithConfig("hipLaunchKernelExC"),
	launchWithConfig("hipDrvLaunchKernelEx"),
	// The math libraries launch through these, which are C++ functions in all releases.
	launchInItems("hipExtModuleLaunchKernel"),
	launchInItems("hipHccModuleLaunchKernel"),
	launchInItems("_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j"),
	launchInItems("_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_"),
}

// dimensions holds a grid and a block, in the order of the fields from record.LaunchGridX on.
type dimensions [6]probe.Value

var (
	argDimensions    = dimensions{arg(1).Int(), arg(2).Int(), arg(3).Int(), arg(4).Int(), arg(5).Int(), arg(6).Int()}
	packedDimensions = dimensions{arg(1), none, arg(2).Int(), arg(3), none, arg(4).Int()}
)

func launch(symbol string, d dimensions, stream probe.Value) probe.Call {
	fields := probe.Fields{record.LaunchFunction: arg(0), record.LaunchCaller: probe.Caller, record.LaunchStream: stream}
	for i, v := range d {
		fields[record.LaunchGridX+record.Field(i)] = v
	}
	return probe.Call{Symbol: symbol, Entry: &probe.Record{Kind: record.HIPLaunch, Fields: fields}}
}

func launchInItems(symbol string) probe.Call {
	call := launch(symbol, argDimensions, arg(8))
	call.Entry.Fields[record.LaunchInItems] = one
	return call
}

// launchWithConfig reads a hipLaunchConfig_t or a HIP_LAUNCH_CONFIG, which agree in these members.
func launchWithConfig(symbol string) probe.Call {
	var d dimensions
	for i := range d {
		d[i] = arg(0).At(4*i, 4)
	}
	call := launch(symbol, d, arg(0).At(32, 8))
	call.Entry.Fields[record.LaunchFunction] = arg(1)
	return call
}

var nullStream = probe.Constant(0)

var waits = []probe.Call{
	scope("hipStreamSynchronize", record.HIPWait, arg(0), noCopy),
	scope("hipEventSynchronize", record.HIPWait, none, noCopy),
	scope("hipDeviceSynchronize", record.HIPWait, none, noCopy),
}

// A copied says how much a call copies, and in which direction.
type copied struct{ width, height, direction probe.Value }

var (
	noCopy   copied
	linear   = copied{arg(2), one, arg(3).Int()}
	pitched  = copied{arg(4), arg(5), arg(6).Int()}
	ofSymbol = copied{arg(2), one, arg(4).Int()}
	toPeer   = copied{arg(4), one, probe.Constant(record.DeviceToDevice)}
)

func fixed(direction int) copied { return copied{arg(2), one, probe.Constant(direction)} }

var blockingCopies = []probe.Call{
	scope("hipMemcpy", record.HIPWait, nullStream, linear),
	scope("hipMemcpyWithStream", record.HIPWait, arg(4), linear),
	scope("hipMemcpyHtoD", record.HIPWait, nullStream, fixed(record.HostToDevice)),
	scope("hipMemcpyDtoH", record.HIPWait, nullStream, fixed(record.DeviceToHost)),
	scope("hipMemcpyDtoD", record.HIPWait, nullStream, fixed(record.DeviceToDevice)),
	scope("hipMemcpyPeer", record.HIPWait, nullStream, toPeer),
	scope("hipMemcpy2D", record.HIPWait, nullStream, pitched),
	scope("hipMemcpy3D", record.HIPWait, nullStream, noCopy),
	scope("hipMemcpyToSymbol", record.HIPWait, nullStream, ofSymbol),
	scope("hipMemcpyFromSymbol", record.HIPWait, nullStream, ofSymbol),
}

var enqueues = []probe.Call{
	scope("hipMemcpyAsync", record.HIPEnqueue, arg(4), linear),
	scope("hipMemcpyHtoDAsync", record.HIPEnqueue, arg(3), fixed(record.HostToDevice)),
	scope("hipMemcpyDtoHAsync", record.HIPEnqueue, arg(3), fixed(record.DeviceToHost)),
	scope("hipMemcpyDtoDAsync", record.HIPEnqueue, arg(3), fixed(record.DeviceToDevice)),
	scope("hipMemcpyPeerAsync", record.HIPEnqueue, arg(5), toPeer),
	scope("hipMemcpy2DAsync", record.HIPEnqueue, arg(7), pitched),
	scope("hipMemcpy3DAsync", record.HIPEnqueue, arg(1), noCopy),
	scope("hipMemcpyToSymbolAsync", record.HIPEnqueue, arg(5), ofSymbol),
	scope("hipMemcpyFromSymbolAsync", record.HIPEnqueue, arg(5), ofSymbol),
	scope("hipMemset", record.HIPEnqueue, nullStream, noCopy),
	scope("hipMemsetAsync", record.HIPEnqueue, arg(3), noCopy),
	scope("hipMemsetD8Async", record.HIPEnqueue, arg(3), noCopy),
	scope("hipMemsetD16Async", record.HIPEnqueue, arg(3), noCopy),
	scope("hipMemsetD32Async", record.HIPEnqueue, arg(3), noCopy),
}

// scope is a call to which all that its thread asks of ROCr belongs, until it returns.
func scope(symbol string, kind record.Kind, stream probe.Value, c copied) probe.Call {
	return probe.Call{Symbol: symbol, Nests: true, Return: probe.Returned, Entry: &probe.Record{Kind: kind, Fields: probe.Fields{
		record.ScopeStream: stream, record.ScopeWidth: c.width, record.ScopeHeight: c.height, record.ScopeDirection: c.direction,
		record.ScopeCaller: probe.Caller,
	}}}
}

var graphs = []probe.Call{
	scope("hipGraphLaunch", record.HIPGraphLaunch, arg(1), noCopy),
	{Symbol: "hipStreamBeginCapture", Return: beginCapture},
	{Symbol: "hipStreamBeginCaptureToGraph", Return: beginCapture},
	{Symbol: "hipStreamEndCapture", Return: handles(record.CaptureEnd, arg(0), none)},
	// A stream joins a capture by waiting for an event that was recorded in it.
	{Symbol: "hipEventRecord", Entry: handles(record.EventRecord, arg(1), arg(0))},
	{Symbol: "hipEventRecordWithFlags", Entry: handles(record.EventRecord, arg(1), arg(0))},
	{Symbol: "hipStreamWaitEvent", Entry: handles(record.StreamWait, arg(0), arg(1))},
}

var beginCapture = succeeded(record.CaptureBegin, probe.Fields{record.HandleStream: arg(0)})

func handles(kind record.Kind, stream, event probe.Value) *probe.Record {
	return &probe.Record{Kind: kind, Fields: probe.Fields{record.HandleStream: stream, record.HandleEvent: event}}
}
