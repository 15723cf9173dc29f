package nccl

import "github.com/gtrace/gtrace/internal/record"

// A traits says which of a call's arguments mean something.
type traits struct {
	name                      string
	reduces, hasRoot, hasPeer bool
}

var functions = map[record.NCCLFunction]traits{
	record.AllReduce:     {name: "AllReduce", reduces: true},
	record.ReduceScatter: {name: "ReduceScatter", reduces: true},
	record.Reduce:        {name: "Reduce", reduces: true, hasRoot: true},
	record.AllGather:     {name: "AllGather"},
	record.AlltoAll:      {name: "AlltoAll"},
	record.AlltoAllv:     {name: "AlltoAllv"},
	record.Broadcast:     {name: "Broadcast", hasRoot: true},
	record.Gather:        {name: "Gather", hasRoot: true},
	record.Scatter:       {name: "Scatter", hasRoot: true},
	record.Send:          {name: "Send", hasPeer: true},
	record.Recv:          {name: "Recv", hasPeer: true},
	record.PutSignal:     {name: "PutSignal", hasPeer: true},
	record.Signal:        {name: "Signal", hasPeer: true},
	record.WaitSignal:    {name: "WaitSignal"},
}

type dataType struct {
	name string
	size uint64
}

// These follow ncclDataType_t, ncclRedOp_t, ncclAlgoStr and ncclProtoStr.
var (
	dataTypes = []dataType{
		{"int8", 1}, {"uint8", 1}, {"int32", 4}, {"uint32", 4}, {"int64", 8}, {"uint64", 8},
		{"float16", 2}, {"float32", 4}, {"float64", 8}, {"bfloat16", 2}, {"float8e4m3", 1}, {"float8e5m2", 1},
	}
	reductions = []string{"sum", "prod", "max", "min", "avg"}
	algorithms = []string{"Tree", "Ring", "CollNetDirect", "CollNetChain", "NVLS", "NVLSTree", "PAT"}
	protocols  = []string{"LL", "LL128", "Simple"}
)

// pick returns the entry that a field selects, or the zero value.
func pick[T any](table []T, r record.Record, f record.Field) (entry T) {
	if i, ok := r.Get(f); ok && i < uint64(len(table)) {
		return table[i]
	}
	return entry
}
