package record

// The kinds of the CUDA driver and runtime.
const (
	// Launch is a kernel launch in the driver.
	Launch Kind = 32
	// RuntimeLaunch comes before the Launch that the runtime makes for it, and serves to name it.
	RuntimeLaunch Kind = 33
	// Lookup ties a kernel's handle to the name in its tail, or to another handle. The recorder
	// turns it into a DefineAddress record, so no capture holds one.
	Lookup Kind = 34
	// Copy is a memory copy.
	Copy Kind = 35
	// Alloc is an allocation, whose Return has the address.
	Alloc Kind = 36
	// Free ends an allocation.
	Free Kind = 37
	// Sync is the host starting to wait.
	Sync Kind = 38
	// Query is a poll that has found its stream or event done.
	Query Kind = 39
	// EventRecord puts an event on a stream.
	EventRecord Kind = 40
	// StreamWait makes a stream wait for an event.
	StreamWait Kind = 41
	// CaptureBegin starts to turn a stream's work into a graph.
	CaptureBegin Kind = 42
	// CaptureEnd has made a graph.
	CaptureEnd Kind = 43
	// GraphInstantiate has made a graph executable.
	GraphInstantiate Kind = 44
	// GraphLaunch replays an executable graph.
	GraphLaunch Kind = 45
	// Destroy ends a stream, event or graph, whose handle may then be reused.
	Destroy Kind = 46
)

// The fields of Launch records. A RuntimeLaunch has the first three.
const (
	LaunchFunction Field = iota
	LaunchCaller
	LaunchGridX
	LaunchGridY
	LaunchGridZ
	LaunchBlockX
	LaunchBlockY
	LaunchBlockZ
	LaunchStream
)

// The fields of Lookup records.
const (
	LookupHandle Field = iota
	LookupName
	// LookupFrom is a handle or a host stub that stands for the same kernel.
	LookupFrom
)

// The fields of Copy records. The size is the product of width, height and depth.
const (
	CopyStream Field = iota
	CopyWidth
	CopyHeight
	CopyDepth
	CopyFrom
	CopyTo
	// CopyBlocks is 1 if the function has no stream of its own and may wait for the copy.
	CopyBlocks
	CopyCaller
)

// The values of CopyFrom, CopyTo and MemoryPlace. The first four are CUmemorytype's.
const (
	InHost    = 1
	InDevice  = 2
	InArray   = 3
	InUnified = 4
	InPeer    = 16
	InManaged = 17
)

// The fields of Alloc and Free records.
const (
	MemoryPlace Field = iota
	MemoryStream
	MemoryBytes
	// MemoryAddress is what is freed.
	MemoryAddress
	// MemoryRows takes the place of MemoryBytes where the Return has the size of a row.
	MemoryRows
	// MemoryLocation is a CUmemLocationType, and takes the place of MemoryPlace.
	MemoryLocation
)

// LocationDevice is CU_MEM_LOCATION_TYPE_DEVICE. The other locations are on the host.
const LocationDevice = 1

// The fields of an Alloc's Return.
const (
	AllocatedAddress Field = ReturnStatus + 1 + iota
	AllocatedPitch
)

// The fields of Sync, Query, EventRecord, StreamWait, Destroy and the graph records. Each has those
// that its function takes; a Sync with none waits for the whole context.
const (
	HandleStream Field = iota
	HandleEvent
	// QueryEntered is when the poll was made.
	QueryEntered
	HandleGraph
	HandleExecutable
	// HandleCaller is there for a Sync and a GraphLaunch.
	HandleCaller
)
