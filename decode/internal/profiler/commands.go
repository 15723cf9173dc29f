package profiler

import (
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/record"
)

// The values of event.Activity.Work.
const kernel, copying, barrier = "kernel", "copy", "barrier"

const unknownKernel = "unknown kernel"

// A command is a sort of work.
type command struct{ work, name, direction string }

var byOp = map[uint64]command{
	record.OpDispatch: {kernel, unknownKernel, ""},
	record.OpCopy:     {copying, "Copy", ""},
	record.OpBarrier:  {barrier, "Barrier", ""},
}

// hipCommands has OpenCL's numbers, and the names that HIP gives them. What HIP calls a copy between
// devices may have pinned host memory at either end, so it has no direction.
var hipCommands = map[uint64]command{
	0x11f0: byOp[record.OpDispatch],
	0x11f1: byOp[record.OpDispatch], // a kernel of a graph
	0x11f3: {copying, "CopyDeviceToHost", "DtoH"},
	0x11f4: {copying, "CopyHostToDevice", "HtoD"},
	0x11f5: {copying, "CopyDeviceToDevice", ""},
	0x11f6: {copying, "ReadImage", "DtoH"},
	0x11f7: {copying, "WriteImage", "HtoD"},
	0x11f8: {copying, "CopyImage", ""},
	0x11f9: {copying, "CopyImageToBuffer", ""},
	0x11fa: {copying, "CopyBufferToImage", ""},
	0x11fe: {barrier, "Marker", ""},
	0x1201: {copying, "CopyDeviceToHost2D", "DtoH"},
	0x1202: {copying, "CopyHostToDevice2D", "HtoD"},
	0x1203: {copying, "CopyDeviceToDevice2D", ""},
	0x1207: {copying, "FillBuffer", ""},
	0x1208: {copying, "FillImage", ""},
}

// commandOf returns the work that a record describes, if it describes any.
func commandOf(h job.Hit) (command, bool) {
	domain, op := h.OrZero(record.ActivityDomain), h.OrZero(record.ActivityOp)
	if domain != record.DomainHIPOps && domain != record.DomainHSAOps {
		return command{}, false
	}
	number, ok := h.Get(record.ActivityCommand)
	if !ok {
		number = op
	}
	if c, ok := hipCommands[number]; ok && domain == record.DomainHIPOps {
		return c, true
	}
	c, ok := byOp[op]
	return c, ok
}
