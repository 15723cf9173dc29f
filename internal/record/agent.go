package record

// The kinds of gtrace's agent, whose side of them is agent/probes.h, and of other NCCL profiler
// plugins. Their times from the host are Unix times.
const (
	// AgentState says what the agent is collecting.
	AgentState Kind = 352
	// AgentTask follows the Launch of a kernel, once for each collective, send and receive in it. It comes
	// from another thread where NCCL defers the plan, and has no Launch in a graph's replay. Its tail
	// has the function, type, algorithm, protocol and communicator's name, with tabs between them.
	AgentTask Kind = 353
	// AgentChannel gives the times of one channel's part of an AgentTask.
	AgentChannel Kind = 354
	// AgentCall follows a Launch, Copy or GraphLaunch on its thread, with CUPTI's number for the call.
	AgentCall Kind = 355
	// AgentMemset is the same for a memset, which has no record of its own.
	AgentMemset Kind = 356
	// AgentWork gives the times of a kernel, a copy or a memset.
	AgentWork Kind = 357
	// PluginStart is the return of another plugin's startEvent.
	PluginStart Kind = 358
	// PluginState is a call of its recordEventState.
	PluginState Kind = 359
)

// The fields of AgentState records.
const (
	StateCommunicators Field = iota
	// StateCUPTI is one of the values below, and StateDetail says more about some.
	StateCUPTI
	StateDetail
	// StateDropped counts CUPTI's lost records since the agent was loaded.
	StateDropped
	// StateDrifted counts the communicators for whose sake the agent leaves NCCL's timers off.
	StateDrifted
)

// The values of StateCUPTI.
const (
	CUPTIOff = iota
	CUPTIOn
	CUPTIMissing
	// CUPTIVersion has the API's version as its detail.
	CUPTIVersion
	CUPTIOtherClient
	// CUPTIFailed has a CUptiResult as its detail.
	CUPTIFailed
	CUPTINoDriver
)

// The fields of AgentTask records.
const (
	AgentTaskID Field = iota
	// AgentTaskPlan is shared by the tasks of one run of one kernel.
	AgentTaskPlan
	// AgentTaskPlanSlot is the PlanEventSlot of their plan.
	AgentTaskPlanSlot
	AgentTaskCommHash
	AgentTaskSequence
	AgentTaskCount
	AgentTaskSend
	AgentTaskReceive
	AgentTaskRank
	AgentTaskRanks
	AgentTaskNodes
	// AgentTaskPeer is the peer or the root.
	AgentTaskPeer
	AgentTaskChannels
	// AgentTaskIsTransfer is 1 for a send or a receive, which has its one buffer in both fields.
	AgentTaskIsTransfer
	AgentTaskNames
	// AgentTaskIsUntimed is 1 if NCCL's timers were off, so that no AgentChannel will come.
	AgentTaskIsUntimed
)

// The fields of AgentChannel records.
const (
	ChannelNext Field = iota
	ChannelTask
	ChannelID
	// ChannelStart and ChannelStop are by the GPU's timer, which counts nanoseconds from no known moment.
	ChannelStart
	ChannelStop
	ChannelStartSeen
	ChannelStopSeen
)

// CallCorrelation is the field of AgentCall and AgentMemset records.
const CallCorrelation Field = 0

// The fields of AgentWork records.
const (
	WorkNext Field = iota
	// WorkStart and WorkEnd are 0 for work that had not finished.
	WorkStart
	WorkEnd
	// WorkName is a handle that a Lookup has named.
	WorkName
	WorkGraphNode
	WorkBytes
	// WorkBus is as CommBus, or 0.
	WorkBus
	WorkType
	WorkCorrelation
	// WorkStream is CUPTI's number for the stream.
	WorkStream
	// WorkCopyKind is a CUpti_ActivityMemcpyKind.
	WorkCopyKind
	WorkGridX
	WorkGridY
	WorkGridZ
	WorkBlockX
	WorkBlockY
	WorkBlockZ
)

// The values of WorkType.
const (
	WorkIsKernel = 1 + iota
	WorkIsCopy
	WorkIsMemset
)

// The fields of PluginStart records.
const (
	// PluginSlot is where NCCL keeps the event's handle, and PluginHandle what the plugin put there.
	PluginSlot Field = iota
	PluginHandle
	// PluginType is the low byte of the event's type.
	PluginType
	PluginParent
	// PluginWord starts the first PluginWords eight-byte words of the descriptor's union.
	PluginWord

	PluginWords = 8
)

// The fields of PluginState records.
const (
	PluginStateHandle Field = iota
	PluginStateValue
	// PluginStateWord is the first word of the arguments, if there are any.
	PluginStateWord
)

// TimersOff is what a StateDrifted above 0 means to the user.
var TimersOff = NoteInfo{
	Code: "agent_channels_off",
	Message: "NCCL's channels are not timed, so a collective has only its whole kernel's time, if CUPTI gave one: " +
		"NCCL would lose count of its work, from 2.31 in any job, and before that after an all-to-all, some other sends or a graph",
	Cure: "for each channel's times, use NCCL 2.27 to 2.30 in a job that has none of those",
}
