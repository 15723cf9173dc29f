package cuda

import (
	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

var (
	host    = probe.Constant(record.InHost)
	device  = probe.Constant(record.InDevice)
	array   = probe.Constant(record.InArray)
	peer    = probe.Constant(record.InPeer)
	managed = probe.Constant(record.InManaged)
)

var blockingCopies = []probe.Call{
	blockingCopy("cuMemcpy", linear(none, none, 2)),
	blockingCopy("cuMemcpyHtoD_v2", linear(host, device, 2)),
	waiting(blockingCopy("cuMemcpyDtoH_v2", linear(device, host, 2))),
	blockingCopy("cuMemcpyDtoD_v2", linear(device, device, 2)),
	blockingCopy("cuMemcpyPeer", linear(peer, peer, 4)),
	blockingCopy("cuMemcpyHtoA_v2", linear(host, array, 3)),
	blockingCopy("cuMemcpyAtoH_v2", linear(array, host, 3)),
	blockingCopy("cuMemcpyDtoA_v2", linear(device, array, 3)),
	blockingCopy("cuMemcpyAtoD_v2", linear(array, device, 3)),
	blockingCopy("cuMemcpyAtoA_v2", linear(array, array, 4)),
	blockingCopy("cuMemcpy2D_v2", planar()),
	blockingCopy("cuMemcpy2DUnaligned_v2", planar()),
	blockingCopy("cuMemcpy3D_v2", solid()),
	blockingCopy("cuMemcpy3DPeer", solid()),
}

var asyncCopies = []probe.Call{
	{Symbol: "cuMemcpyAsync", Entry: asyncCopy(linear(none, none, 2), 3)},
	{Symbol: "cuMemcpyHtoDAsync_v2", Entry: asyncCopy(linear(host, device, 2), 3)},
	// Into pageable memory this waits for the stream, and is where many jobs spend their steps.
	waiting(probe.Call{Symbol: "cuMemcpyDtoHAsync_v2", Entry: asyncCopy(linear(device, host, 2), 3), Return: probe.Returned}),
	{Symbol: "cuMemcpyDtoDAsync_v2", Entry: asyncCopy(linear(device, device, 2), 3)},
	{Symbol: "cuMemcpyPeerAsync", Entry: asyncCopy(linear(peer, peer, 4), 5)},
	{Symbol: "cuMemcpyHtoAAsync_v2", Entry: asyncCopy(linear(host, array, 3), 4)},
	{Symbol: "cuMemcpyAtoHAsync_v2", Entry: asyncCopy(linear(array, host, 3), 4)},
	{Symbol: "cuMemcpy2DAsync_v2", Entry: asyncCopy(planar(), 1)},
	{Symbol: "cuMemcpy3DAsync_v2", Entry: asyncCopy(solid(), 1)},
	{Symbol: "cuMemcpy3DPeerAsync", Entry: asyncCopy(solid(), 1)},
	{Symbol: "cuMemcpyWithAttributesAsync", Entry: asyncCopy(linear(none, none, 2), 4)},
	// This one's extent is in elements, whose size only an array's descriptor has.
	{Symbol: "cuMemcpy3DWithAttributesAsync", Entry: asyncCopy(probe.Fields{}, 2)},
	// A batch's sizes are in an array, which is not read.
	{Symbol: "cuMemcpyBatchAsync", Entry: asyncCopy(probe.Fields{}, 8)},
	{Symbol: "cuMemcpyBatchAsync_v2", Entry: asyncCopy(probe.Fields{}, 7)},
	{Symbol: "cuMemcpy3DBatchAsync", Entry: asyncCopy(probe.Fields{}, 4)},
	{Symbol: "cuMemcpy3DBatchAsync_v2", Entry: asyncCopy(probe.Fields{}, 3)},
}

var memory = []probe.Call{
	alloc("cuMemAlloc_v2", device, none),
	alloc("cuMemAllocManaged", managed, none),
	alloc("cuMemAllocHost_v2", host, none),
	alloc("cuMemHostAlloc", host, none),
	// This memory lives until its last handle and mapping are gone, which no one call shows. So it
	// gets no address, and stays out of the counters.
	{
		Symbol: "cuMemCreate",
		Entry: &probe.Record{Kind: record.Alloc, Fields: probe.Fields{
			record.MemoryBytes: arg(1), record.MemoryLocation: arg(2).At(8, 4),
		}},
		Return: probe.Returned,
	},
	{
		Symbol: "cuMemAllocPitch_v2",
		Entry:  &probe.Record{Kind: record.Alloc, Fields: probe.Fields{record.MemoryPlace: device, record.MemoryRows: arg(3)}},
		Return: probe.ReturnedWith(probe.Fields{record.AllocatedAddress: out(0), record.AllocatedPitch: out(1)}),
	},
	free("cuMemFree_v2", none),
	free("cuMemFreeHost", none),
}

var streamMemory = []probe.Call{
	alloc("cuMemAllocAsync", device, arg(2)),
	alloc("cuMemAllocFromPoolAsync", device, arg(3)),
	free("cuMemFreeAsync", arg(1)),
}

func linear(from, to probe.Value, sizeArgument int) probe.Fields {
	return extent(from, to, arg(sizeArgument), one, one)
}

// planar reads a CUDA_MEMCPY2D.
func planar() probe.Fields {
	p := arg(0)
	return extent(p.At(16, 4), p.At(72, 4), p.At(112, 8), p.At(120, 8), one)
}

// solid reads a CUDA_MEMCPY3D or a CUDA_MEMCPY3D_PEER.
func solid() probe.Fields {
	p := arg(0)
	return extent(p.At(32, 4), p.At(120, 4), p.At(176, 8), p.At(184, 8), p.At(192, 8))
}

func extent(from, to, width, height, depth probe.Value) probe.Fields {
	return probe.Fields{
		record.CopyFrom: from, record.CopyTo: to,
		record.CopyWidth: width, record.CopyHeight: height, record.CopyDepth: depth,
	}
}

func asyncCopy(fields probe.Fields, streamArgument int) *probe.Record {
	fields[record.CopyStream], fields[record.CopyCaller] = arg(streamArgument), probe.Caller
	return &probe.Record{Kind: record.Copy, Fields: fields}
}

func blockingCopy(symbol string, fields probe.Fields) probe.Call {
	fields[record.CopyStream], fields[record.CopyBlocks], fields[record.CopyCaller] = legacyStream, one, probe.Caller
	return probe.Call{Symbol: symbol, Entry: &probe.Record{Kind: record.Copy, Fields: fields}, Return: probe.Returned}
}

// waiting marks a copy that is how many jobs wait for the GPU.
func waiting(c probe.Call) probe.Call {
	c.ShedWith = record.Waits
	return c
}

var allocated = probe.ReturnedWith(probe.Fields{record.AllocatedAddress: out(0)})

func alloc(symbol string, place, stream probe.Value) probe.Call {
	return probe.Call{Symbol: symbol, Return: allocated, Entry: &probe.Record{Kind: record.Alloc, Fields: probe.Fields{
		record.MemoryPlace: place, record.MemoryStream: stream, record.MemoryBytes: arg(1),
	}}}
}

// A free may wait for the whole device.
func free(symbol string, stream probe.Value) probe.Call {
	return probe.Call{Symbol: symbol, Return: probe.Returned, Entry: &probe.Record{Kind: record.Free, Fields: probe.Fields{
		record.MemoryStream: stream, record.MemoryAddress: arg(0),
	}}}
}
