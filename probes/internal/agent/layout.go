package agent

import (
	"unsafe"

	"github.com/gtrace/gtrace/probes/internal/probe"
)

// These are the structs of agent/probes.h, member for member.

// A State is what the agent says of itself.
type State struct {
	Running, Awake, Rounds uint64
	Communicators          uint64
	CUPTI, CUPTIDetail     uint64
	Dropped, Drifted       uint64
}

var (
	state State
	task  struct {
		ID, Plan, PlanSlot, CommHash, Sequence, Count, Send, Receive uint64
		Rank, Ranks, Nodes, Peer, Channels, IsTransfer               uint32
		Names, IsUntimed                                             uint64
	}
	channel struct {
		Next, Task, Channel, Start, Stop, StartSeen, StopSeen uint64
	}
	work struct {
		Next, Start, End, Name, GraphNode, Bytes, Bus uint64
		Type, Correlation, Stream, CopyKind           uint32
		Grid, Block                                   [3]uint32
	}
)

// member returns a member of the struct that a probe is given.
func member[S any, M uint32 | uint64](of *S, m *M) probe.Value {
	offset := uintptr(unsafe.Pointer(m)) - uintptr(unsafe.Pointer(of))
	return probe.Arg(0).At(int(offset), int(unsafe.Sizeof(*m)))
}
