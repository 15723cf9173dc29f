package event

import (
	"math"
	"strconv"
)

// A Key names one field of the outputs.
type Key uint8

// The fields, in the order in which Visit lists them.
const (
	KeyKind Key = iota
	KeyName
	KeyTime
	KeyHost
	KeyPID
	KeyTID
	KeyThread
	KeyWorldRank
	KeyCommand
	KeyGPU
	KeyVGPU
	KeyStream
	KeyHostDuration
	KeyUnfinished
	KeySampled
	KeyCaptured
	KeyReplayed
	KeyGraphNode
	KeyStatus
	KeyStart
	KeyDuration
	KeyTiming
	KeyError
	KeyBatch
	KeyLaunchDelay
	KeyLaunch
	KeyBytes
	KeyDirection
	KeyAddress
	KeyFrom
	KeyTo
	KeyGrid
	KeyBlock
	KeyNamedBy
	KeyQueue
	KeyPacket
	KeyWorkItems
	KeyScratch
	KeyLDS
	KeyCodeObject
	KeyTrigger
	KeyDriverError
	KeyAccess
	KeyOutcome
	KeyTracepoint
	KeyStartUnseen
	KeyBoottime
	KeyThrottle
	KeyWork
	KeyCorrelation
	KeyProfilerDevice
	KeyProfilerQueue
	KeyOffset
	KeyShaderEngine
	KeyCycle
	KeyComm
	KeyCommHandle
	KeyCommName
	KeyRank
	KeyRanks
	KeyNodes
	KeyDevice
	KeySeq
	KeyCount
	KeyDataType
	KeyOp
	KeyPeer
	KeyRoot
	KeyAlgo
	KeyProto
	KeyChannels
	KeyKernel
	KeyGroup
	KeyMatch
	KeyMatchInferred
	KeyAlgBandwidth
	KeyBusBandwidth
	KeyBatchSize
	KeyM
	KeyN
	KeyK
	KeyGroups
	KeyTrans
	KeyLeadingA
	KeyLeadingB
	KeyLeadingC
	KeyStrideA
	KeyStrideB
	KeyStrideC
	KeyAlgorithm
	KeyQueryLength
	KeyKeyLength
	KeyHeads
	KeyHeadSize
	KeyBackward
	KeyVariableLengths
	KeyTFLOPS
	KeyContentsUnknown
	KeyGeneration
	KeyCollected
	KeyUncollectable
	KeyMoved
	KeyWorldSize
	KeyIssuedBroadcast
	KeyIssuedReduce
	KeyIssuedAllGather
	KeyIssuedReduceScatter
	KeyIssuedAllReduce
	KeyIssuedTotal
	KeyProxyOps
	KeyPhase
	KeyGraphs
	KeyThreadState
	KeySyscall
	KeyInside
	KeyFunction
	KeyHelper
	KeyAsleep
	KeyPending
	KeyPackets
	KeyDeadPID
	KeyExit
	KeyValue
	KeyUnit
	KeyMessage
	KeyCure
	KeyProbeHits
	KeyProbeCost
	KeyStack
	KeyBorrowed

	// NumKeys is the number of fields.
	NumKeys
)

var keyNames = [NumKeys]string{
	KeyKind:                "kind",
	KeyName:                "name",
	KeyTime:                "ts_ns",
	KeyHost:                "host",
	KeyPID:                 "pid",
	KeyTID:                 "tid",
	KeyThread:              "thread",
	KeyWorldRank:           "world_rank",
	KeyCommand:             "command",
	KeyGPU:                 "gpu",
	KeyVGPU:                "vgpu",
	KeyStream:              "stream",
	KeyHostDuration:        "host_duration_ns",
	KeyUnfinished:          "unfinished",
	KeySampled:             "sampled",
	KeyCaptured:            "captured",
	KeyReplayed:            "replayed",
	KeyGraphNode:           "graph_node",
	KeyStatus:              "status",
	KeyStart:               "start_ns",
	KeyDuration:            "duration_ns",
	KeyTiming:              "timing",
	KeyError:               "error_ns",
	KeyBatch:               "span_batch",
	KeyLaunchDelay:         "launch_delay_ns",
	KeyLaunch:              "launch",
	KeyBytes:               "bytes",
	KeyDirection:           "direction",
	KeyAddress:             "address",
	KeyFrom:                "from",
	KeyTo:                  "to",
	KeyGrid:                "grid",
	KeyBlock:               "block",
	KeyNamedBy:             "named_by",
	KeyQueue:               "queue",
	KeyPacket:              "packet",
	KeyWorkItems:           "work_items",
	KeyScratch:             "scratch_bytes",
	KeyLDS:                 "lds_bytes",
	KeyCodeObject:          "code_object",
	KeyTrigger:             "trigger",
	KeyDriverError:         "error",
	KeyAccess:              "access",
	KeyOutcome:             "outcome",
	KeyTracepoint:          "tracepoint",
	KeyStartUnseen:         "start_unseen",
	KeyBoottime:            "boottime_ns",
	KeyThrottle:            "throttle_mask",
	KeyWork:                "work",
	KeyCorrelation:         "correlation",
	KeyProfilerDevice:      "profiler_device",
	KeyProfilerQueue:       "profiler_queue",
	KeyOffset:              "offset",
	KeyShaderEngine:        "shader_engine",
	KeyCycle:               "cycle",
	KeyComm:                "comm",
	KeyCommHandle:          "comm_handle",
	KeyCommName:            "comm_name",
	KeyRank:                "rank",
	KeyRanks:               "nranks",
	KeyNodes:               "nnodes",
	KeyDevice:              "device",
	KeySeq:                 "seq",
	KeyCount:               "count",
	KeyDataType:            "dtype",
	KeyOp:                  "op",
	KeyPeer:                "peer",
	KeyRoot:                "root",
	KeyAlgo:                "algo",
	KeyProto:               "proto",
	KeyChannels:            "channels",
	KeyKernel:              "kernel",
	KeyGroup:               "group",
	KeyMatch:               "match",
	KeyMatchInferred:       "match_inferred",
	KeyAlgBandwidth:        "algbw_gbs",
	KeyBusBandwidth:        "busbw_gbs",
	KeyBatchSize:           "batch",
	KeyM:                   "m",
	KeyN:                   "n",
	KeyK:                   "k",
	KeyGroups:              "groups",
	KeyTrans:               "trans",
	KeyLeadingA:            "lda",
	KeyLeadingB:            "ldb",
	KeyLeadingC:            "ldc",
	KeyStrideA:             "stride_a",
	KeyStrideB:             "stride_b",
	KeyStrideC:             "stride_c",
	KeyAlgorithm:           "algorithm",
	KeyQueryLength:         "query_length",
	KeyKeyLength:           "key_length",
	KeyHeads:               "heads",
	KeyHeadSize:            "head_size",
	KeyBackward:            "backward",
	KeyVariableLengths:     "variable_lengths",
	KeyTFLOPS:              "tflops",
	KeyContentsUnknown:     "contents_unknown",
	KeyGeneration:          "generation",
	KeyCollected:           "collected",
	KeyUncollectable:       "uncollectable",
	KeyMoved:               "moved",
	KeyWorldSize:           "world_size",
	KeyIssuedBroadcast:     "issued_broadcast",
	KeyIssuedReduce:        "issued_reduce",
	KeyIssuedAllGather:     "issued_all_gather",
	KeyIssuedReduceScatter: "issued_reduce_scatter",
	KeyIssuedAllReduce:     "issued_all_reduce",
	KeyIssuedTotal:         "issued_total",
	KeyProxyOps:            "proxy_ops",
	KeyPhase:               "phase",
	KeyGraphs:              "graphs",
	KeyThreadState:         "thread_state",
	KeySyscall:             "syscall",
	KeyInside:              "inside",
	KeyFunction:            "function",
	KeyHelper:              "helper",
	KeyAsleep:              "asleep",
	KeyPending:             "pending",
	KeyPackets:             "packets",
	KeyDeadPID:             "dead_pid",
	KeyExit:                "exit",
	KeyValue:               "value",
	KeyUnit:                "unit",
	KeyMessage:             "message",
	KeyCure:                "cure",
	KeyProbeHits:           "probe_hits",
	KeyProbeCost:           "probe_cost_ns",
	KeyStack:               "stack",
	KeyBorrowed:            "stack_borrowed",
}

// String returns the field's name in JSON.
func (k Key) String() string {
	if k >= NumKeys {
		return ""
	}
	return keyNames[k]
}

// AppendHex appends the text of a value given to Visitor.Hex: a pointer as C prints it, and an
// identifier as 16 digits.
func (k Key) AppendHex(dst []byte, v uint64) []byte {
	if k == KeyAddress || k == KeyCommHandle {
		return strconv.AppendUint(append(dst, "0x"...), v, 16)
	}
	for shift := 60; shift >= 0; shift -= 4 {
		dst = append(dst, "0123456789abcdef"[v>>shift&0xf])
	}
	return dst
}

// HashText returns a communicator's hash as the outputs show it, or "".
func HashText(hash Optional[uint64]) string {
	if !hash.OK {
		return ""
	}
	return string(KeyComm.AppendHex(nil, hash.Value))
}

// A Visitor receives the fields of an event. One key always comes through the same method.
type Visitor interface {
	Int(Key, int64)
	Uint(Key, uint64)
	// Float receives only finite values.
	Float(Key, float64)
	// Hex receives a number that the outputs show as the string that Key.AppendHex gives.
	Hex(Key, uint64)
	// String may receive any bytes.
	String(Key, string)
	// Bool receives only true.
	Bool(Key, bool)
	Dims(Key, [3]uint32)
	// Strings must not keep the slice.
	Strings(Key, []string)
}

// Visit lists the fields of e that are known, each once and in the order of their keys.
// It allocates only for the groups of a product.
func (e *Event) Visit(v Visitor) {
	f := fields{v}
	f.text(KeyKind, e.Kind.String())
	f.text(KeyName, e.Name)
	f.Int(KeyTime, e.Time)
	f.origin(e)
	f.optionalInt64(KeyHostDuration, e.HostDuration)
	f.flag(KeyUnfinished, e.Unfinished)
	f.flag(KeySampled, e.Sampled)
	f.flag(KeyCaptured, e.Captured)
	f.flag(KeyReplayed, e.Replayed)
	f.id(KeyGraphNode, e.GraphNode)
	f.optionalInt64(KeyStatus, e.Status)
	f.span(&e.Span)
	f.optionalInt64(KeyLaunchDelay, e.LaunchDelay())
	f.id(KeyLaunch, e.Launch)
	f.optionalUint(KeyBytes, e.Bytes)
	f.text(KeyDirection, e.Direction)
	if e.Address.OK {
		f.Hex(KeyAddress, e.Address.Value)
	}
	f.text(KeyFrom, e.From)
	f.text(KeyTo, e.To)
	f.dims(KeyGrid, e.Grid)
	f.dims(KeyBlock, e.Block)
	f.text(KeyNamedBy, e.NamedBy)
	f.amd(e)
	if e.Comm != nil {
		f.communicator(e.Comm)
	}
	if e.Collective != nil {
		f.collective(e)
	} else {
		f.optionalUint(KeyCount, e.Count)
		f.math(e)
	}
	f.flag(KeyContentsUnknown, e.Kind == KindGraph && !e.Count.OK)
	if c := e.Collection; c != nil {
		f.optionalInt(KeyGeneration, c.Generation)
		f.optionalUint(KeyCollected, c.Collected)
		f.optionalUint(KeyUncollectable, c.Uncollectable)
	}
	if e.State != nil {
		f.state(e.State)
	}
	if e.Kind == KindCounter && !math.IsNaN(e.Value) && !math.IsInf(e.Value, 0) {
		f.Float(KeyValue, e.Value)
	}
	f.text(KeyUnit, e.Unit)
	f.text(KeyMessage, e.Message)
	f.text(KeyCure, e.Cure)
	if e.Cost != nil {
		f.Uint(KeyProbeHits, e.Cost.Hits)
		f.optionalInt64(KeyProbeCost, e.Cost.Nanoseconds)
	}
	if len(e.Stack) > 0 {
		f.Strings(KeyStack, e.Stack)
		f.flag(KeyBorrowed, e.Borrowed)
	}
}

// Bandwidth returns a collective's algorithm and bus bandwidth in GB/s, by the formulas of NCCL's
// Inspector. They are known only for a span from the GPU's own clock.
func (e *Event) Bandwidth() (algorithm, bus Optional[float64]) {
	if e.Kind != KindCollective || e.Span.Timing != Device || e.Span.Duration <= 0 || !e.Bytes.OK {
		return algorithm, bus
	}
	rate := float64(e.Bytes.Value) / float64(e.Span.Duration)
	var n float64
	if e.Comm != nil && e.Comm.Ranks.OK {
		n = float64(e.Comm.Ranks.Value)
	}
	switch e.Name {
	case "AllReduce":
		if n > 0 {
			return Some(rate), Some(rate * 2 * (n - 1) / n)
		}
		return Some(rate), bus
	case "AllGather", "ReduceScatter":
		// Bytes is one rank's share.
		if n > 0 {
			return Some(rate * n), Some(rate * (n - 1))
		}
	case "Broadcast", "Reduce", "Send", "Recv":
		return Some(rate), Some(rate)
	}
	return algorithm, bus
}

// fields passes on to a Visitor the values that are known.
type fields struct{ Visitor }

func (f fields) origin(e *Event) {
	p := e.Process
	if p != nil {
		f.text(KeyHost, p.ID.Host)
		if p.ID.PID != 0 {
			f.Int(KeyPID, int64(p.ID.PID))
		}
	} else {
		f.text(KeyHost, e.Host)
	}
	if e.TID != 0 {
		f.Int(KeyTID, int64(e.TID))
	}
	f.text(KeyThread, e.Thread)
	if p != nil {
		f.optionalInt(KeyWorldRank, p.WorldRank)
		if e.Kind == KindProcess {
			f.text(KeyCommand, p.Command)
		}
	}
	f.text(KeyGPU, e.GPU)
	f.text(KeyVGPU, e.VGPU)
	f.text(KeyStream, e.Stream)
}

func (f fields) span(s *Span) {
	if s.Timing == Untimed {
		return
	}
	f.Int(KeyStart, s.Start)
	f.Int(KeyDuration, s.Duration)
	f.String(KeyTiming, s.Timing.String())
	if s.Timing == Observed {
		f.Int(KeyError, s.Error)
	}
	f.id(KeyBatch, s.Batch)
}

func (f fields) communicator(c *Communicator) {
	if c.Hash.OK {
		f.Hex(KeyComm, c.Hash.Value)
	}
	if c.Handle != 0 {
		f.Hex(KeyCommHandle, c.Handle)
	}
	f.text(KeyCommName, c.Name)
	f.optionalInt(KeyRank, c.Rank)
	f.optionalInt(KeyRanks, c.Ranks)
	f.optionalInt(KeyNodes, c.Nodes)
	f.optionalInt(KeyDevice, c.Device)
}

func (f fields) collective(e *Event) {
	c := e.Collective
	f.optionalUint(KeySeq, c.Seq)
	f.optionalUint(KeyCount, c.Count)
	f.text(KeyDataType, c.DataType)
	f.text(KeyOp, c.Op)
	f.optionalInt(KeyPeer, c.Peer)
	f.optionalInt(KeyRoot, c.Root)
	f.text(KeyAlgo, c.Algo)
	f.text(KeyProto, c.Proto)
	f.optionalInt(KeyChannels, c.Channels)
	f.text(KeyKernel, c.Kernel)
	f.id(KeyGroup, c.Group)
	if c.Match != 0 {
		f.Hex(KeyMatch, c.Match)
		f.flag(KeyMatchInferred, c.Inferred)
	}
	algorithm, bus := e.Bandwidth()
	if algorithm.OK {
		f.Float(KeyAlgBandwidth, algorithm.Value)
	}
	if bus.OK {
		f.Float(KeyBusBandwidth, bus.Value)
	}
}

func (f fields) text(k Key, v string) {
	if v != "" {
		f.String(k, v)
	}
}

func (f fields) flag(k Key, v bool) {
	if v {
		f.Bool(k, true)
	}
}

// id passes on a number that counts from 1.
func (f fields) id(k Key, v uint64) {
	if v != 0 {
		f.Uint(k, v)
	}
}

func (f fields) dims(k Key, v [3]uint32) {
	if v != [3]uint32{} {
		f.Dims(k, v)
	}
}

func (f fields) optionalInt(k Key, v Optional[int]) {
	if v.OK {
		f.Int(k, int64(v.Value))
	}
}

func (f fields) optionalInt64(k Key, v Optional[int64]) {
	if v.OK {
		f.Int(k, v.Value)
	}
}

func (f fields) optionalUint(k Key, v Optional[uint64]) {
	if v.OK {
		f.Uint(k, v.Value)
	}
}
