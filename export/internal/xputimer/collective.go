package xputimer

import (
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gtrace/gtrace/internal/event"
)

// counted are the collectives that NCCL numbers, each on its own.
var counted = []string{"AllReduce", "AllGather", "ReduceScatter", "Broadcast", "Reduce"}

// The last two digits of a seq say where the others come from: 1 to 5 for counted, or one of these.
const (
	seqOfMatch   = 98
	seqUnmatched = 99
	seqBase      = 100
)

var directions = map[string]uint64{"Send": 1, "Recv": 2}

func (w *Writer) addCollective(e *event.Event) {
	kernel, fused := w.kernels.Take(e)
	if !w.admits(e) {
		if kernel != nil && hasDuration(&kernel.Event) {
			w.addPlain(&kernel.Event)
		}
		return
	}
	if e.Collective != nil && e.Collective.Timed != nil {
		fused = !w.timelineOf(e).siblings.admit(e)
	}
	if fused {
		w.tally.fused++
		return
	}
	if e.Replayed {
		w.replayed.add(w.timelineOf(e), e)
	}
	var call event.CollectiveCall
	var comm event.Communicator
	if e.Collective != nil {
		call = *e.Collective
	}
	if e.Comm != nil {
		comm = *e.Comm
	}
	m := w.details[:0]
	if kernel != nil {
		m = m.dimensions(ncclGrid, kernel.Grid).dimensions(ncclBlock, kernel.Block)
	}
	m = m.uint(ncclHash, comm.Hash.Value).uint(ncclBytes, e.Bytes.Value).string(ncclDataType, dataType(call.DataType)).
		uint32(ncclRanks, uint64(comm.Ranks.Value)).uint32(ncclNodes, uint64(comm.Nodes.Value)).
		uint(ncclSeq, w.seq(e.Name, &call)).uint(ncclDirection, directions[e.Name])
	// The reader divides this by the duration, which must not be an estimate.
	if e.Span.Timing == event.Device {
		m = m.uint(ncclProblemSize, problemSize(e.Name, e.Bytes.Value, uint64(comm.Ranks.Value)))
	}
	w.details = m
	w.addTrace(e, trace{kind: typeCollective, name: collectiveName(e, &call), field: traceNCCL, details: m})
}

func (m message) dimensions(field protowire.Number, v [3]uint32) message {
	if v == [3]uint32{} {
		return m
	}
	return m.packed(field, uint64(v[0]), uint64(v[1]), uint64(v[2]))
}

// seq returns a number that the ranks of one collective share, and no other of its communicator
// has: the reader joins by it. A count of launches, as xpu_timer keeps, differs between ranks after
// a late attach, and NCCL's own number repeats across types.
func (w *Writer) seq(name string, call *event.CollectiveCall) uint64 {
	if i := slices.Index(counted, name); i >= 0 && call.Seq.OK {
		return call.Seq.Value*seqBase + uint64(i) + 1
	}
	if call.Match != 0 {
		return call.Match>>8*seqBase + seqOfMatch
	}
	w.unmatched++
	return w.unmatched*seqBase + seqUnmatched
}

// problemSize is the bytes on the bus, or 0 if that depends on an unknown number of ranks.
func problemSize(name string, bytes, ranks uint64) uint64 {
	others := max(ranks, 1) - 1
	switch name {
	case "AllReduce":
		return uint64(float64(bytes) * 2 * float64(others) / float64(others+1))
	case "AllGather", "ReduceScatter":
		return bytes * others
	default:
		return bytes
	}
}

func collectiveName(e *event.Event, call *event.CollectiveCall) string {
	s := jobName(e)
	for _, part := range [...]string{call.Algo, call.Op} {
		if part != "" {
			s += "_" + part
		}
	}
	if call.DataType != "" {
		s += "_" + dataType(call.DataType)
	}
	return prefix + safe(s) + sizeSuffix(e)
}

func sizeSuffix(e *event.Event) string {
	if !e.Bytes.OK {
		return ""
	}
	return "_size_" + strconv.FormatUint(e.Bytes.Value, 10)
}
