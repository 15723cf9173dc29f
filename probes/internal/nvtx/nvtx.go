// Package nvtx says what to probe of NVTX: in libnvToolsExt, and wherever NVTX 3's inline functions
// were compiled as functions of their own. A call that was inlined leaves nothing to probe.
package nvtx

import (
	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

// Table is the table of NVTX.
var Table = probe.Table{Name: "NVTX", Calls: []probe.Call{
	{Symbol: "nvtxRangePushA", Entry: ascii(record.RangePush)},
	{Symbol: "nvtxRangePushW", Entry: wide(record.RangePush)},
	{Symbol: "nvtxRangePushEx", Entry: attributes(record.RangePush, noDomain, arg(0))},
	{Symbol: "nvtxDomainRangePushEx", Entry: attributes(record.RangePush, arg(0), arg(1))},
	{Symbol: "nvtxRangePop", Entry: end(record.RangePop, noDomain, none)},
	{Symbol: "nvtxDomainRangePop", Entry: end(record.RangePop, arg(0), none)},

	{Symbol: "nvtxRangeStartA", Return: withID(ascii(record.RangeStart))},
	{Symbol: "nvtxRangeStartW", Return: withID(wide(record.RangeStart))},
	{Symbol: "nvtxRangeStartEx", Return: withID(attributes(record.RangeStart, noDomain, arg(0)))},
	{Symbol: "nvtxDomainRangeStartEx", Return: withID(attributes(record.RangeStart, arg(0), arg(1)))},
	{Symbol: "nvtxRangeEnd", Entry: end(record.RangeEnd, noDomain, arg(0))},
	{Symbol: "nvtxDomainRangeEnd", Entry: end(record.RangeEnd, arg(0), arg(1))},

	{Symbol: "nvtxMarkA", Entry: ascii(record.Mark)},
	{Symbol: "nvtxMarkW", Entry: wide(record.Mark)},
	{Symbol: "nvtxMarkEx", Entry: attributes(record.Mark, noDomain, arg(0))},
	{Symbol: "nvtxDomainMarkEx", Entry: attributes(record.Mark, arg(0), arg(1))},
}}

var (
	arg      = probe.Arg
	none     probe.Value
	noDomain = probe.Constant(0)
)

func ascii(kind record.Kind) *probe.Record {
	return named(kind, noDomain, probe.Constant(record.RangeNameIsText), arg(0))
}

// A wide name is not read, but its range must be seen for the others to pair.
func wide(kind record.Kind) *probe.Record { return named(kind, noDomain, none, none) }

// attributes reads an nvtxEventAttributes_t.
func attributes(kind record.Kind, domain, p probe.Value) *probe.Record {
	return named(kind, domain, p.At(36, 4), p.At(40, 8))
}

func named(kind record.Kind, domain, nameType, name probe.Value) *probe.Record {
	return &probe.Record{Kind: kind, Text: name, Fields: probe.Fields{
		record.RangeDomain: domain, record.RangeNameType: nameType, record.RangeName: name,
	}}
}

func withID(r *probe.Record) *probe.Record {
	r.Fields[record.RangeID] = probe.Result
	return r
}

func end(kind record.Kind, domain, id probe.Value) *probe.Record {
	return &probe.Record{Kind: kind, Fields: probe.Fields{record.RangeDomain: domain, record.RangeID: id}}
}
