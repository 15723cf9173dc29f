// Package rocr says what to probe in AMD's runtimes: ROCr, and HIP above it.
//
// All work reaches the GPU through ROCr, so that is where it is counted. HIP is probed to learn its
// stream, and for its waits.
package rocr

import (
	"maps"
	"slices"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/machine"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

// Runtime is the table of libhsa-runtime64.
var Runtime = probe.Table{Name: "ROCr", Calls: behindStubs(signals, memory, access, copies, code)}

// Each export jumps through a table. Its first instruction would have to be single-stepped, and a
// profiler in the job calls past it.
func behindStubs(groups ...[]probe.Call) []probe.Call {
	via := &probe.Indirection{Find: machine.JumpThroughTable, Stub: true}
	calls := slices.Concat(groups...)
	for i := range calls {
		calls[i].Via = via
	}
	return calls
}

var (
	arg  = probe.Arg
	none probe.Value
	one  = probe.Constant(1)
)

// out returns the handle or pointer that a call has written to its nth argument.
func out(n int) probe.Value { return arg(n).At(0, 8) }

func succeeded(kind record.Kind, fields probe.Fields) *probe.Record {
	return &probe.Record{Kind: kind, Fields: fields, OnlyOnSuccess: true}
}

var signals = []probe.Call{
	{Symbol: "hsa_signal_store_screlease", SetsSignal: true},
	{Symbol: "hsa_signal_store_relaxed", SetsSignal: true},
	{Symbol: "hsa_signal_silent_store_screlease", SetsSignal: true},
	{Symbol: "hsa_signal_silent_store_relaxed", SetsSignal: true},
	{Symbol: "hsa_signal_destroy", SetsSignal: true},
	// A queue may be gone again before the recorder can ask it for its GPU.
	{Symbol: "hsa_queue_create", OnlyNames: true, Return: succeeded(record.QueueCreated, probe.Fields{
		record.QueueAddress: out(7), record.QueueID: out(7).At(QueueID, 8), record.QueueAgent: arg(0),
	})},
	{Symbol: "hsa_queue_destroy", OnlyNames: true, Entry: &probe.Record{Kind: record.QueueDestroying, Fields: probe.Fields{
		record.QueueAddress: arg(0), record.QueueID: arg(0).At(QueueID, 8),
	}}},
	{Symbol: "hsa_amd_profiling_get_dispatch_time", Return: signalTimes(arg(1), arg(2)), GivesClock: true},
	{Symbol: "hsa_amd_profiling_get_async_copy_time", Return: signalTimes(arg(0), arg(1)), GivesClock: true},
}

func signalTimes(signal, times probe.Value) *probe.Record {
	return succeeded(record.SignalState, probe.Fields{
		record.SignalHandle: signal, record.SignalValue: signal.At(SignalValue, 8),
		record.SignalStart: signal.At(SignalStart, 8), record.SignalEnd: signal.At(SignalEnd, 8),
		record.SignalCopyStart: signal.At(SignalCopyStart, 8), record.SignalCopyEnd: signal.At(SignalCopyEnd, 8),
		record.SignalHostStart: times.At(0, 8), record.SignalHostEnd: times.At(8, 8),
	})
}

var memory = []probe.Call{
	allocate("hsa_amd_memory_pool_allocate", out(3)),
	allocate("hsa_memory_allocate", out(2)),
	allocate("hsa_amd_vmem_handle_create", out(4)),
	free("hsa_amd_memory_pool_free"),
	free("hsa_memory_free"),
	free("hsa_amd_vmem_handle_release"),
}

func allocate(symbol string, address probe.Value) probe.Call {
	return probe.Call{
		Symbol: symbol, Nests: true, Return: probe.ReturnedWith(probe.Fields{record.AllocatedAddress: address}),
		Entry: &probe.Record{Kind: record.PoolAlloc, Fields: probe.Fields{record.PoolHandle: arg(0), record.PoolBytes: arg(1)}},
	}
}

func free(symbol string) probe.Call {
	return probe.Call{
		Symbol: symbol, Nests: true, Return: probe.Returned,
		Entry: &probe.Record{Kind: record.PoolFree, Fields: probe.Fields{record.PoolAddress: arg(0)}},
	}
}

var access = []probe.Call{
	grant("hsa_amd_agents_allow_access", arg(3), none, arg(0).Int(), agentsAt(arg(1), 0, 8)...),
	grant("hsa_memory_assign_agent", arg(0), none, one, arg(1)),
	grant("hsa_amd_memory_lock", arg(0), arg(1), arg(3).Int(), agentsAt(arg(2), 0, 8)...),
	grant("hsa_amd_memory_lock_to_pool", arg(0), arg(1), arg(3).Int(), agentsAt(arg(2), 0, 8)...),
	grant("hsa_amd_vmem_set_access", arg(0), arg(1), arg(3), agentsAt(arg(2), 8, 16)...),
	// The driver's events count the bytes that it moves.
	grant("hsa_amd_svm_prefetch_async", arg(0), arg(1), one, arg(2)),
}

func agentsAt(array probe.Value, offset, stride int) (agents []probe.Value) {
	for i := range record.MaxAccessAgents {
		agents = append(agents, array.At(offset+i*stride, 8))
	}
	return agents
}

func grant(symbol string, address, bytes, count probe.Value, agents ...probe.Value) probe.Call {
	fields := probe.Fields{record.AccessAddress: address, record.AccessBytes: bytes, record.AccessAgentCount: count}
	for i, agent := range agents {
		fields[record.AccessAgents+record.Field(i)] = agent
	}
	return probe.Call{Symbol: symbol, Nests: true, Entry: &probe.Record{Kind: record.Access, Fields: fields}, Return: probe.Returned}
}

var copies = []probe.Call{
	agentCopy("hsa_memory_copy", probe.Fields{record.AgentCopyWidth: arg(2)}),
	agentCopy("hsa_amd_memory_async_copy", betweenAgents),
	agentCopy("hsa_amd_memory_async_copy_on_engine", betweenAgents),
	agentCopy("hsa_amd_memory_async_copy_rect", probe.Fields{
		record.AgentCopyWidth: arg(4).At(0, 4), record.AgentCopyHeight: arg(4).At(4, 4), record.AgentCopyDepth: arg(4).At(8, 4),
		record.AgentCopyBy: arg(5), record.AgentCopyDirection: arg(6).Int(), record.AgentCopySignal: arg(9),
	}),
}

var betweenAgents = probe.Fields{
	record.AgentCopyTo: arg(1), record.AgentCopyFrom: arg(3), record.AgentCopyWidth: arg(4), record.AgentCopySignal: arg(7),
}

func agentCopy(symbol string, fields probe.Fields) probe.Call {
	all := probe.Fields{record.AgentCopyHeight: one, record.AgentCopyDepth: one}
	maps.Copy(all, fields)
	return probe.Call{Symbol: symbol, Nests: true, Entry: &probe.Record{Kind: record.AgentCopy, Fields: all}, Return: probe.Returned}
}

var executable = probe.Fields{record.Executable: arg(0)}

var code = []probe.Call{
	{Symbol: "hsa_executable_freeze", Return: succeeded(record.Frozen, executable)},
	{
		Symbol: "hsa_executable_destroy", Return: succeeded(record.Destroyed, executable),
		Entry: &probe.Record{Kind: record.Destroying, Fields: executable, Unloads: true},
	},
	// These two name the kernels of code that is gone again before the recorder can read it.
	{Symbol: "hsa_executable_get_symbol_by_name", OnlyNames: true, Return: &probe.Record{
		Kind: record.SymbolFound, Text: arg(1), OnlyOnSuccess: true,
		Fields: probe.Fields{record.Executable: arg(0), record.SymbolName: arg(1), record.SymbolHandle: out(3)},
	}},
	{Symbol: "hsa_executable_symbol_get_info", OnlyNames: true, Return: succeeded(record.SymbolInfo, probe.Fields{
		record.SymbolHandle: arg(0), record.SymbolAttribute: arg(1).Int(), record.SymbolValue: out(2),
	})},
}
