// Package roctx says what to probe of AMD's ranges and marks. libroctx64 and librocprofiler-sdk-roctx
// both provide them, and are called whether or not a profiler listens.
package roctx

import (
	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/elffile"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

// onlyInSDK is a function that libroctx64 lacks.
const onlyInSDK = "roctxGetThreadId"

// Table is the table of both libraries.
var Table = probe.Table{Name: "roctx", Calls: calls(record.DomainROCTx), Inspect: inspect, AlsoNeeds: []string{onlyInSDK}}

func inspect(_ *elffile.File, functions elffile.Functions) probe.Build {
	if len(functions[onlyInSDK]) > 0 {
		return probe.Build{Calls: calls(record.DomainROCTxSDK), Detail: "from rocprofiler-sdk"}
	}
	return probe.Build{Calls: calls(record.DomainROCTx), Detail: "from roctracer"}
}

func calls(library int) []probe.Call {
	var none probe.Value
	unnamed := func(kind record.Kind, id probe.Value) *probe.Record {
		return &probe.Record{Kind: kind, Fields: probe.Fields{record.RangeDomain: probe.Constant(library), record.RangeID: id}}
	}
	named := func(kind record.Kind, id probe.Value) *probe.Record {
		r := unnamed(kind, id)
		r.Text = probe.Arg(0)
		r.Fields[record.RangeName], r.Fields[record.RangeNameType] = r.Text, probe.Constant(record.RangeNameIsText)
		return r
	}
	return []probe.Call{
		{Symbol: "roctxRangePushA", Entry: named(record.RangePush, none)},
		{Symbol: "roctxRangePop", Entry: unnamed(record.RangePop, none)},
		{Symbol: "roctxRangeStartA", Return: named(record.RangeStart, probe.Result)},
		{Symbol: "roctxRangeStop", Entry: unnamed(record.RangeEnd, probe.Arg(0))},
		{Symbol: "roctxMarkA", Entry: named(record.Mark, none)},
	}
}
