// Package agent says what to probe in gtrace's own agent, and reads its state in a live process.
package agent

import (
	"slices"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/elffile"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

const (
	// Report is the function whose semaphore keeps the agent awake.
	Report = "gtrace_report"
	// Start is the function that starts its thread.
	Start = "gtrace_start"

	stateVariable     = "gtrace_agent_state"
	semaphoreVariable = "gtrace_report_semaphore"
)

// Table is the table of the agent.
var Table = probe.Table{Name: "agent", Calls: calls, Inspect: inspect, OnlyTimes: true}

// Times come after the calls that they belong to, and so after the end of a trace too. Those from before
// its start are of work that it does not hold, but a name from then may be used at any time.
var calls = []probe.Call{
	{Symbol: Report, Entry: &probe.Record{Kind: record.AgentState, BeforeStart: true, AfterEnd: true, Fields: stateFields}},
	{Symbol: "gtrace_task", Entry: &probe.Record{Kind: record.AgentTask, Text: taskFields[record.AgentTaskNames], Fields: taskFields}},
	{Symbol: "gtrace_call", Entry: &probe.Record{Kind: record.AgentCall, Fields: probe.Fields{record.CallCorrelation: probe.Arg(0)}}},
	{Symbol: "gtrace_memset_call", Entry: &probe.Record{Kind: record.AgentMemset, Fields: probe.Fields{record.CallCorrelation: probe.Arg(0)}}},
	{Symbol: "gtrace_channels", Entry: list(record.AgentChannel, record.ChannelNext, channelFields)},
	{Symbol: "gtrace_works", Entry: list(record.AgentWork, record.WorkNext, workFields)},
	{Symbol: "gtrace_name", Entry: &probe.Record{Kind: record.Lookup, BeforeStart: true, AfterEnd: true, Text: probe.Arg(1), Fields: probe.Fields{
		record.LookupHandle: probe.Arg(0), record.LookupName: probe.Arg(1),
	}}},
}

var stateFields = probe.Fields{
	record.StateCommunicators: member(&state, &state.Communicators),
	record.StateCUPTI:         member(&state, &state.CUPTI),
	record.StateDetail:        member(&state, &state.CUPTIDetail),
	record.StateDropped:       member(&state, &state.Dropped),
	record.StateDrifted:       member(&state, &state.Drifted),
}

var taskFields = probe.Fields{
	record.AgentTaskID:         member(&task, &task.ID),
	record.AgentTaskPlan:       member(&task, &task.Plan),
	record.AgentTaskPlanSlot:   member(&task, &task.PlanSlot),
	record.AgentTaskCommHash:   member(&task, &task.CommHash),
	record.AgentTaskSequence:   member(&task, &task.Sequence),
	record.AgentTaskCount:      member(&task, &task.Count),
	record.AgentTaskSend:       member(&task, &task.Send),
	record.AgentTaskReceive:    member(&task, &task.Receive),
	record.AgentTaskRank:       member(&task, &task.Rank),
	record.AgentTaskRanks:      member(&task, &task.Ranks),
	record.AgentTaskNodes:      member(&task, &task.Nodes),
	record.AgentTaskPeer:       member(&task, &task.Peer),
	record.AgentTaskChannels:   member(&task, &task.Channels),
	record.AgentTaskIsTransfer: member(&task, &task.IsTransfer),
	record.AgentTaskNames:      member(&task, &task.Names),
	record.AgentTaskIsUntimed:  member(&task, &task.IsUntimed),
}

var channelFields = probe.Fields{
	record.ChannelNext:      member(&channel, &channel.Next),
	record.ChannelTask:      member(&channel, &channel.Task),
	record.ChannelID:        member(&channel, &channel.Channel),
	record.ChannelStart:     member(&channel, &channel.Start),
	record.ChannelStop:      member(&channel, &channel.Stop),
	record.ChannelStartSeen: member(&channel, &channel.StartSeen),
	record.ChannelStopSeen:  member(&channel, &channel.StopSeen),
}

var workFields = probe.Fields{
	record.WorkNext:        member(&work, &work.Next),
	record.WorkStart:       member(&work, &work.Start),
	record.WorkEnd:         member(&work, &work.End),
	record.WorkName:        member(&work, &work.Name),
	record.WorkGraphNode:   member(&work, &work.GraphNode),
	record.WorkBytes:       member(&work, &work.Bytes),
	record.WorkBus:         member(&work, &work.Bus),
	record.WorkType:        member(&work, &work.Type),
	record.WorkCorrelation: member(&work, &work.Correlation),
	record.WorkStream:      member(&work, &work.Stream),
	record.WorkCopyKind:    member(&work, &work.CopyKind),
	record.WorkGridX:       member(&work, &work.Grid[0]),
	record.WorkGridY:       member(&work, &work.Grid[1]),
	record.WorkGridZ:       member(&work, &work.Grid[2]),
	record.WorkBlockX:      member(&work, &work.Block[0]),
	record.WorkBlockY:      member(&work, &work.Block[1]),
	record.WorkBlockZ:      member(&work, &work.Block[2]),
}

// list sends a record for each node, of which the probe is given the first.
func list(kind record.Kind, next record.Field, fields probe.Fields) *probe.Record {
	node := probe.Record{Kind: kind, AfterEnd: true, Link: fields[next], Fields: fields}
	first := node
	first.Node = &node
	return &first
}

func inspect(file *elffile.File, _ elffile.Functions) probe.Build {
	semaphore, hasSemaphore := file.Semaphore("gtrace", "report")
	address, hasState := file.Variable(stateVariable)
	build := probe.Build{Calls: slices.Clone(calls)}
	if !hasSemaphore || !hasState {
		build.Notes = []record.NoteInfo{{
			Code:    "agent_damaged",
			Message: "the job's copy of the agent lacks its USDT notes or its state, so it cannot be woken and gives no GPU times",
			Cure:    "write it again with gtrace agent install, and do not strip it",
		}}
		return build
	}
	build.Calls[slices.IndexFunc(calls, func(c probe.Call) bool { return c.Symbol == Report })].Semaphore = semaphore.Offset
	build.Variables = map[string]uint64{stateVariable: address, semaphoreVariable: semaphore.Address}
	return build
}
