package event

import "strconv"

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
	KeyWindows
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
	KeyWindows:             "windows",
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
