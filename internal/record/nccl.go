package record

// The kinds of NCCL.
const (
	// Collective is a call that queues a collective, a send or a receive.
	Collective Kind = 64
	// GroupStart is ncclGroupStart.
	GroupStart Kind = 65
	// GroupEnd is ncclGroupEnd.
	GroupEnd Kind = 66
	// CommCreate is a call that makes a communicator, which its Return describes.
	CommCreate Kind = 67
	// CommEnd is a call that winds a communicator down.
	CommEnd Kind = 68
	// Plan comes before the Launch of the kernel that NCCL has planned for a communicator.
	Plan Kind = 69
	// Task follows a Plan, once for each collective in it.
	Task Kind = 70
	// ProxyDone is NCCL's network thread finishing one channel's part of a collective.
	ProxyDone Kind = 71
)

// The fields that describe a communicator, in Collective and CommEnd records and in the Return of
// a CommCreate, which is why they start after ReturnStatus. The tail is the communicator's name.
const (
	CommHandle Field = ReturnStatus + 1 + iota
	CommHash
	CommRank
	CommRanks
	CommDevice
	CommBus
	CommNodes
	CommName
)

// CollectiveFunction is the first field of a Collective record, and holds an NCCLFunction.
const CollectiveFunction Field = 0

// The fields of Collective records that follow the communicator.
const (
	CollectiveStream Field = CommName + 1 + iota
	CollectiveCount
	CollectiveType
	CollectiveOp
	// CollectivePeer is the peer or the root.
	CollectivePeer
	CollectiveSend
	CollectiveReceive
	CollectiveCaller
	// CollectiveMayBeInner is there if the library calls its own exported functions, and is a file
	// of its own, so that the caller tells such a call from the job's.
	CollectiveMayBeInner
)

// GroupCaller is in the GroupStart records of such a library.
const GroupCaller Field = 0

// An NCCLFunction is a type of collective, numbered as NCCL numbers its tasks.
type NCCLFunction uint64

// The functions. NCCL keeps a sequence number for each one below SequencedFunctions.
const (
	Broadcast     NCCLFunction = 0
	Reduce        NCCLFunction = 1
	AllGather     NCCLFunction = 2
	ReduceScatter NCCLFunction = 3
	AllReduce     NCCLFunction = 4
	Send          NCCLFunction = 6
	Recv          NCCLFunction = 7
	AlltoAll      NCCLFunction = 8
	Scatter       NCCLFunction = 9
	Gather        NCCLFunction = 10
	PutSignal     NCCLFunction = 12
	Signal        NCCLFunction = 13
	WaitSignal    NCCLFunction = 14
	// AlltoAllv is RCCL's, and is no type of task.
	AlltoAllv NCCLFunction = 64

	SequencedFunctions = 5
)

// The fields of Plan records.
const (
	PlanComm Field = iota
	// PlanOwnComm is the plan's own pointer to its communicator, as a check on the layout.
	PlanOwnComm
	// PlanKernel is the kernel's host stub.
	PlanKernel
	PlanCaptured
	// PlanDeferred says that the counters advance later, on another thread, and may be stale.
	PlanDeferred
	// PlanTasks, PlanPeerTasks and PlanBroadcastTasks point to the first task of each sort.
	PlanTasks
	PlanPeerTasks
	PlanBroadcastTasks
	// PlanFirstOp and PlanOps give the plan's range in a count of collectives of all types.
	PlanFirstOp
	PlanOps
	// PlanUsesProxy says that the network thread has a part in the plan.
	PlanUsesProxy
	// PlanProxyThread is the pthread_t of the communicator's network thread.
	PlanProxyThread
	// PlanSequence starts the next sequence numbers, one for each of SequencedFunctions.
	PlanSequence
	// PlanEventSlot is where the plan keeps the handle of a profiler plugin's group event.
	PlanEventSlot = PlanSequence + SequencedFunctions
)

// The fields of Task records.
const (
	TaskNext Field = iota
	TaskFunction
	TaskSend
	TaskReceive
	TaskCount
	TaskType
	TaskAlgorithm
	TaskProtocol
	TaskChannels
)

// The fields of ProxyDone records.
const (
	// ProxyOp is twice a collective's place in the count of PlanFirstOp. It is odd for a send or a
	// receive, which have a count of their own.
	ProxyOp Field = iota
	// ProxyStack is the thread's stack pointer.
	ProxyStack
)
