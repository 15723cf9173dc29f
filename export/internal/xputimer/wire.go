package xputimer

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// The fields of xpu_timer's hook.proto.
const (
	fileTraces     = 1
	fileHostTraces = 2
	filePID        = 3
	fileRank       = 4

	traceType      = 1
	traceCode      = 2
	traceStart     = 3
	traceDuration  = 4
	traceDelay     = 5
	traceID        = 6
	traceMatmul    = 7
	traceAttention = 8
	traceNCCL      = 9
	traceMemory    = 10
	traceIsHost    = 11
	traceGrouped   = 12

	hostStart    = 1
	hostDuration = 2
	hostName     = 3
	hostCount    = 4
	hostGC       = 5

	gcCollected     = 1
	gcUncollectable = 2

	ncclGrid        = 1
	ncclBlock       = 2
	ncclHash        = 3
	ncclBytes       = 4
	ncclDataType    = 5
	ncclRanks       = 6
	ncclNodes       = 7
	ncclSeq         = 8
	ncclProblemSize = 9
	ncclDirection   = 10

	// shapes is the first field of a matmul, of one of a group, and of an attention.
	shapes = 1

	matmulDataType  = 2
	matmulTrans     = 3
	matmulLeading   = 4
	matmulStrides   = 5
	matmulAlgorithm = 6
	matmulAPI       = 7

	groupedShapes     = 1
	groupedDataType   = 2
	groupedAPI        = 3
	groupedOperations = 4

	memoryBytes     = 1
	memoryDirection = 2
)

// The values of a trace's type.
const (
	typeCompute = iota
	typeCollective
	typeMemory
)

// A message is protobuf under construction.
type message []byte

// uint leaves out a zero, as proto3 does.
func (m message) uint(field protowire.Number, v uint64) message {
	if v == 0 {
		return m
	}
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), v)
}

// uint32 holds a larger value at the limit, where the reader would wrap it around.
func (m message) uint32(field protowire.Number, v uint64) message {
	return m.uint(field, min(v, math.MaxUint32))
}

func (m message) double(field protowire.Number, v float64) message {
	return protowire.AppendFixed64(protowire.AppendTag(m, field, protowire.Fixed64Type), math.Float64bits(v))
}

func (m message) string(field protowire.Number, v string) message {
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), v)
}

func (m message) nested(field protowire.Number, v message) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), v)
}

func (m message) packed(field protowire.Number, values ...uint64) message {
	list := make(message, 0, 4*protowire.SizeVarint(math.MaxUint32))
	for _, v := range values {
		list = protowire.AppendVarint(list, v)
	}
	return m.nested(field, list)
}
