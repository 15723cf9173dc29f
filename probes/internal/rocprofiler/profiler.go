package rocprofiler

import (
	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/elffile"
	"github.com/gtrace/gtrace/probes/internal/machine"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

// withNamedRecords is a function that came in ROCm 5.7, when a tracer's record changed its layout.
const withNamedRecords = "rocprofiler_query_tracer_operation_name"

// Profiler is the table of librocprofiler64, with either of its two APIs.
var Profiler = probe.Table{Name: "rocprofiler", Calls: calls(true), Inspect: inspect, AlsoNeeds: []string{withNamedRecords}}

func inspect(_ *elffile.File, functions elffile.Functions) probe.Build {
	return probe.Build{Calls: calls(len(functions[withNamedRecords]) > 0)}
}

func calls(named bool) []probe.Call {
	name := probe.Arg(2).At(0, 8)
	return []probe.Call{
		{Symbol: "InitActivityCallback", Entry: activity(record.CallbackActivity, probe.Arg(1)), Via: &storedCallback},
		{Symbol: "rocprofiler_next_record", Entry: buffered(probe.Arg(0), named)},
		// A dispatch's record has only a handle, whose name the tool asks for before it steps on.
		{Symbol: "rocprofiler_query_kernel_info", OnlyNames: true, Return: &probe.Record{
			Kind: record.ProfilerKernelName, OnlyOnSuccess: true, Text: name,
			Fields: probe.Fields{record.DispatchKernel: probe.Arg(1), record.ActivityDetail: name},
		}},
	}
}

// No record passes through InitActivityCallback. It only stores the function that they go to.
var storedCallback = probe.Indirection{
	Find: machine.StoredArgument,
	Unfound: record.NoteInfo{
		Code:    "activity_callback_unfound",
		Message: "the code of InitActivityCallback does not show where rocprofiler keeps its callback, so the PC samples that go there are not seen",
		Cure:    "use an optimised build of rocprofiler, on amd64",
	},
	Unset: record.NoteInfo{
		Code:    "activity_callback_unset",
		Message: "no tool had given InitActivityCallback a callback, so there were no PC samples to take from it; one that comes later is followed",
	},
}

// buffered reads whatever follows a rocprofiler_record_header_t.
func buffered(p probe.Value, named bool) *probe.Record {
	// A sample is 56 bytes long and may end its buffer, so what lies further is a read of its own.
	const sampleSize = 56
	word := func(offset int) probe.Value {
		if offset < sampleSize {
			return p.At(offset, 8)
		}
		return p.If(record.ProfilerVariant).At(offset, 8)
	}
	correlation := 48
	if named {
		correlation = 40
	}
	r := &probe.Record{Kind: record.ProfilerActivity, Fields: probe.Fields{
		record.ProfilerVariant: p.At(0, 4),

		// rocprofiler_record_tracer_t
		record.ActivityDomain:      p.At(24, 4),
		record.ActivityOp:          p.At(28, 4),
		record.ActivityCorrelation: word(correlation),
		record.ActivityBegin:       word(correlation + 8),
		record.ActivityEnd:         word(correlation + 16),
		record.ActivityDevice:      word(correlation + 24),
		record.ActivityQueue:       word(correlation + 32),

		// rocprofiler_record_profiler_t, as far as all releases agree
		record.DispatchKernel: word(16),
		record.DispatchDevice: word(24),
		record.DispatchQueue:  word(32),
		record.DispatchBegin:  word(40),
		record.DispatchEnd:    word(48),

		// rocprofiler_record_pc_sample_t
		record.SampleClock:  word(24),
		record.SamplePC:     word(32),
		record.SampleEngine: p.At(40, 4),
	}}
	if named {
		// This is the upper half of a time, or of a sample's GPU number. Without the guard, the next
		// sample's address would be read as a string, from the GPU's memory.
		r.Fields[record.ProfilerMayHaveName] = p.At(52, 4)
		r.Text = p.If(record.ProfilerMayHaveName).At(88, 8)
		r.Fields[record.ActivityDetail] = r.Text
	}
	return r
}
