// Package event is the one data model that the decoder writes and every output reads.
package event

// An Event is one thing that a traced job did, or one thing that gtrace has to say about the trace.
//
// Times are Unix nanoseconds. What is not known is the zero value: an empty string, a nil pointer
// or an Optional that is not OK. Strings come from the traced job and may hold any bytes.
//
// Events arrive in the order in which they became complete, which is not the order of Time: a
// launch is held until a wait bounds it. Work on one stream arrives in the order of its queue.
type Event struct {
	Kind Kind
	Name string
	// Time is when the host made the call.
	Time int64
	// Process is nil for what concerns no one process. Host then says where it happened, if known.
	Process *Process
	Host    string
	// TID is 0 for an event that belongs to no thread.
	TID    int
	Thread string
	// GPU is a PCI address.
	GPU string
	// VGPU is the id of a virtual GPU, or "global", for a counter of a GPU that is no one process's, and for a loss of such.
	VGPU string
	// Stream is a handle in hexadecimal, "default", "per-thread TID", or "id N" where only CUPTI's
	// number for it is known.
	Stream string
	// Stack lists the callers, innermost first. A Python frame is "function (file:line)". Events with the
	// same stack share the slice, which is never changed.
	Stack []string
	// Borrowed says that Stack, or its outer part, is that of the thread which was inside backward().
	Borrowed bool

	// HostDuration is how long the call took. It is known only for calls whose return is watched.
	// For an unfinished call it runs to the end of the trace or of the process.
	HostDuration Optional[int64]
	// Unfinished marks a call or range that was never seen to end.
	Unfinished bool
	// Sampled marks a range that was found by looking from time to time.
	Sampled bool
	// Captured marks a call that went into a graph and did not run.
	Captured bool
	// Replayed marks work that ran as part of a graph. A kernel, a copy or a memset then has the Time, TID
	// and Stack of the replay, and its GraphNode. A collective has none of those, and no Launch or
	// Stream: its Time is when NCCL prepared it, and its kernel may have an event of its own.
	Replayed  bool
	GraphNode uint64
	// Status is the library's error code for a call that was seen to fail.
	Status Optional[int64]

	// Span is when the GPU did the work, if its Timing is not Untimed.
	Span Span
	// Launch identifies a kernel launch within its process, from 1 on. A collective has the Launch
	// of the kernel that carried it.
	Launch uint64

	// Bytes is the size of a collective, copy, memset, allocation or free.
	Bytes Optional[uint64]
	// Direction is "HtoD", "DtoH", "DtoD", "HtoH" or "PtoP" for a copy, and "device", "host" or
	// "managed" for an allocation or a free.
	Direction string
	// Address is where the memory or the code is that the event concerns.
	Address Optional[uint64]
	// From and To are the ends of a copy or a migration on AMD: "host", or a GPU as in GPU.
	From, To string

	// Grid and Block are a kernel's dimensions. They are all zero if they could not be read.
	Grid, Block [3]uint32
	// NamedBy says where a kernel's name came from: "code_object", "cupti", "stub", "lookup", "gemm" or "caller".
	NamedBy string
	// Packet is set for a kernel or a barrier that was read from an AMD GPU's queue.
	Packet *Packet
	// CodeObject is the URI of the file of GPU code that a load, a symbol or a sample concerns.
	CodeObject string

	// Driver is set for a kfd event, Activity for an activity and Sample for a sample.
	Driver   *DriverEvent
	Activity *Activity
	Sample   *Sample

	// Each of these is set for the kind of its name, and Collection for a gc.
	GEMM       *GEMM
	Attention  *Attention
	Collection *Collection
	State      *State

	// Comm is set for a collective, and for a comm event where the communicator is known.
	Comm *Communicator
	// Collective is set for a collective.
	Collective *CollectiveCall

	// Count is the number of records lost, of calls in a group, of kernels in a gemm or an attention, or of kernels
	// and copies in a graph. It is unknown for a gap in the probes and for a graph that was captured unseen.
	Count Optional[uint64]
	// Value and Unit belong to a counter. One that covers a time, as a share does, has that as its HostDuration.
	Value float64
	Unit  string
	// Message says what a note or a loss is about, and Cure what the user can do about it.
	Message, Cure string
	// Cost is set for a process event.
	Cost *Cost
}

// Waits reports whether the call's HostDuration is time spent waiting for the GPU. A copy to the
// host that blocks first waits for all the work before it.
func (e *Event) Waits() bool {
	return e.Kind == KindWait || e.Kind == KindCopy && e.Direction == "DtoH" && e.HostDuration.OK
}

// LostCounters reports whether a lost event stands for samples of a GPU's counters, and so for no call.
func (e *Event) LostCounters() bool { return e.Kind == KindLost && e.VGPU != "" }

// Where returns the name of the event's host, if that is known.
func (e *Event) Where() string {
	if e.Process != nil {
		return e.Process.ID.Host
	}
	return e.Host
}

// EndsTogether reports whether no rank can end a collective of this name before all have begun it.
func EndsTogether(collective string) bool {
	return collective == "AllReduce" || collective == "AllGather" || collective == "ReduceScatter"
}

// A Process is one program image of one operating-system process. It is never changed: when
// gtrace learns more, later events point to a new Process with the same ID.
type Process struct {
	ID      ProcessID
	Command string
	// WorldRank is the rank within the whole job.
	WorldRank Optional[int]
}

// A ProcessID stays unique across hosts, reused pids and exec.
type ProcessID struct {
	Host string
	PID  int
	// Start is the process's start time, in clock ticks since boot.
	Start uint64
	// Execs counts the execs that gtrace has seen.
	Execs int
}

// A Span is the time at which the GPU did some work, and how well that is known.
type Span struct {
	Timing          Timing
	Start, Duration int64
	// Error is how far either end of an Observed span may be from the truth.
	Error int64
	// Batch is shared by the work of one stream that one wait bounded, so all of it has the same
	// end unless it was Observed. It is unique within a process, and the events of one batch
	// arrive with no other event between them.
	Batch uint64
}

// End returns the time at which the span ends.
func (s Span) End() int64 { return s.Start + s.Duration }

// A Communicator is one rank's view of an NCCL communicator. It is never changed.
type Communicator struct {
	// Handle is the communicator's address. It tells communicators apart where there is no Hash.
	Handle uint64
	// Hash is NCCL's own, the same on every rank.
	Hash                       Optional[uint64]
	Name                       string
	Rank, Ranks, Nodes, Device Optional[int]
}

// A CollectiveCall holds the details of a collective, a send or a receive.
type CollectiveCall struct {
	// Seq is NCCL's own number for the call, counted per communicator and type.
	Seq Optional[uint64]
	// Count and DataType are as the caller passed them.
	Count    Optional[uint64]
	DataType string
	// Op is the reduction.
	Op          string
	Peer, Root  Optional[int]
	Algo, Proto string
	Channels    Optional[int]
	// Kernel is the name of the kernel that carried the call.
	Kernel string
	// Group identifies the enclosing ncclGroupStart within its process, from 1 on.
	Group uint64
	// Match is the same on all ranks of one collective, or on a send and its receive, on any host. It
	// is 0 if they cannot be told.
	Match uint64
	// Inferred marks a Match that does not rest on NCCL's hash and sequence number.
	Inferred bool
	// Timed is set where NCCL's channels gave the Span, which is then that of the longest.
	Timed *ChannelTimes
}

// ChannelTimes is what NCCL told a profiler plugin about one collective. It is never changed.
type ChannelTimes struct {
	// Planned is when NCCL handed the collective to the GPU.
	Planned int64
	// Channels are in the order of their IDs.
	Channels []Channel
}

// A Channel is one thread block's part of a collective.
type Channel struct {
	ID int
	// Start and Duration are from the GPU's clock.
	Start, Duration int64
	// StartSeen and StopSeen are when the host learned of each end.
	StartSeen, StopSeen int64
}

// Cost is what the probes took from one process.
type Cost struct {
	// Hits counts the times that a probe fired.
	Hits uint64
	// Nanoseconds is an estimate, from the cost of a probe as measured when gtrace attached.
	Nanoseconds Optional[int64]
}

// An Optional is a value that may be unknown.
type Optional[T any] struct {
	Value T
	OK    bool
}

// Pointer returns nil for a value that is unknown, as JSON wants it.
func (o Optional[T]) Pointer() *T {
	if !o.OK {
		return nil
	}
	return &o.Value
}

// Some returns a known value.
func Some[T any](v T) Optional[T] { return Optional[T]{Value: v, OK: true} }
