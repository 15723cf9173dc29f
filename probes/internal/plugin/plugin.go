// Package plugin says what to probe in an NCCL profiler plugin that is not gtrace's own. NCCL hands it
// each channel's times, so they can be read there with no agent.
package plugin

import (
	"debug/elf"
	"slices"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/agent"
	"github.com/gtrace/gtrace/probes/internal/elffile"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

// Table is the table of any such plugin. Its functions are found in the live process.
var Table = probe.Table{Name: "NCCL profiler", Inspect: inspect, ByVariables: true, OnlyTimes: true}

// KernelChannel is the type of the events that have a GPU's times, and their bit in NCCL's mask.
const KernelChannel = 1 << 6

// A Function is a member of a plugin's interface, which is at the same offset in every version.
type Function struct {
	Offset uint64
	probe.Call
}

// Functions are those that are probed.
var Functions = []Function{
	{16, probe.Call{Symbol: "startEvent", Return: started(probe.Arg(1), probe.Arg(2))}},
	{32, probe.Call{Symbol: "recordEventState", Entry: &probe.Record{Kind: record.PluginState, Fields: probe.Fields{
		record.PluginStateHandle: probe.Arg(0), record.PluginStateValue: probe.Arg(1).Int(), record.PluginStateWord: probe.Arg(2).At(0, 8),
	}}}},
}

// The type is one byte in version 4, with garbage after it, and eight in later ones.
func started(slot, descriptor probe.Value) *probe.Record {
	const parentAt, unionAt = 8, 24
	fields := probe.Fields{
		record.PluginSlot: slot, record.PluginHandle: slot.At(0, 8),
		record.PluginType: descriptor.At(0, 1), record.PluginParent: descriptor.At(parentAt, 8),
	}
	for i := range record.PluginWords {
		fields[record.PluginWord+record.Field(i)] = descriptor.At(unionAt+8*i, 8)
	}
	return &probe.Record{Kind: record.PluginStart, Fields: fields}
}

// timed lists the interfaces that carry times, newest first, with the first NCCL that asks for each.
var timed = []struct {
	variable string
	since    int
}{{"ncclProfiler_v7", 23100}, {"ncclProfiler_v6", 22900}, {"ncclProfiler_v5", 22800}, {"ncclProfiler_v4", 22700}}

var untimed = []string{"ncclProfiler_v3", "ncclProfiler_v2", "ncclProfiler_v1"}

// Interface returns which of a Build's variables an NCCL of this version uses, if that one carries
// times. Probing the others too would count twice where one calls another.
func Interface(variables map[string]uint64, ncclVersion int) (address uint64, ok bool) {
	for _, i := range timed {
		if address, ok := variables[i.variable]; ok && (ncclVersion >= i.since || ncclVersion == 0) {
			return address, true
		}
	}
	return 0, false
}

// NCCL has variables of these names too, but does not export them.
func inspect(file *elffile.File, functions elffile.Functions) probe.Build {
	if len(functions[agent.Report]) > 0 {
		return probe.Build{}
	}
	names := slices.Clone(untimed)
	for _, i := range timed {
		names = append(names, i.variable)
	}
	return probe.Build{Variables: file.Variables(elf.SHT_DYNSYM, names...)}
}
