package nccl

import (
	"cmp"
	"debug/elf"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/elffile"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

// firstWithMagic is the release from which a communicator starts and ends with a magic word.
const firstWithMagic = 22100

// A StateLayout says where a build keeps what a snapshot reads. A member of size 0 is not known.
type StateLayout struct {
	// Library is the build's name and version, for people.
	Library string
	// List and ListSize are the file's addresses of RAS's list of communicators, or 0.
	List, ListSize uint64
	HasMagic       bool
	// Size is that of ncclComm, and is 0 for a stripped build.
	Size int

	// In ncclComm.
	Hash, Rank, Ranks, Device, Bus, Nodes, Name, Sequence, Total, Launches, Produced probe.Member
	Error, InitState, Abort, Destroying, Finalized, Graphs, Windows, EndMagic        probe.Member
	Leader, NextInProcess, Peers, Shared, Proxy                                      probe.Member
	// In ncclSharedResources.
	SharedUsers, SharedTotal, SharedPeerOps, SharedGraphs probe.Member
	// In ncclPeerInfo.
	PeerSize                    int
	PeerHost, PeerPID, PeerComm probe.Member
	// In ncclProxyState and ncclProxyArgs.
	ProxyError, ProxyActive, OpNext, OpNextOfPeer, OpCount, OpDone probe.Member
}

// ReadStateLayout reads the layout of a file that has NCCL or RCCL, and says what a snapshot will lack.
func ReadStateLayout(file *elffile.File) (l StateLayout, notes []record.NoteInfo) {
	sought := map[string]bool{}
	for _, call := range RCCL.Calls {
		sought[call.Symbol] = true
	}
	for _, name := range RCCL.AlsoNeeds {
		sought[name] = true
	}
	functions, _ := file.Find(sought) // the survey has read the same table
	v, e := nccl, exports{file, functions}
	comm := e.layout()
	if isRCCL(functions) {
		v, e = rccl, e.behindStubs()
		comm = e.rcclLayout()
	}
	described, plan, err := readDWARF(file)
	if err == nil && checkAgainstCode(described, comm) == nil && file.WithStructs("enqueue", stateStructs, l.readDWARF) == nil {
		comm, l.Sequence = described, plan.sequence
	} else {
		l = StateLayout{HasMagic: e.version() >= firstWithMagic}
	}
	l.Library = v.versionName(e.version())
	l.Hash, l.Rank, l.Ranks, l.Device, l.Bus, l.Nodes, l.Name = comm.hash, comm.rank, comm.ranks, comm.device, comm.bus, comm.nodes, comm.name
	if lists := file.Variables(elf.SHT_SYMTAB, "ncclComms", "nNcclComms"); len(lists) == 2 {
		l.List, l.ListSize = lists["ncclComms"], lists["nNcclComms"]
	}
	return l, l.notes(v)
}

var stateStructs = []string{"ncclComm", "ncclSharedResources", "ncclPeerInfo", "ncclProxyState", "ncclProxyArgs", "ncclProxySubArgs"}

func (l *StateLayout) readDWARF(s elffile.Structs) {
	member := func(path string, wantSize int) probe.Member {
		if offset, size := s.Member(path); size == wantSize {
			return probe.Member{Offset: offset, Size: size}
		}
		return probe.Member{}
	}
	l.Size, l.PeerSize = s.Size("ncclComm"), s.Size("ncclPeerInfo")
	l.EndMagic = member("ncclComm.endMagic", 8)
	l.HasMagic = l.EndMagic.Size != 0 && member("ncclComm.startMagic", 8) == probe.Member{Size: 8}
	l.Total, l.Launches = member("ncclComm.collOpCount", 8), member("ncclComm.opCount", 8)
	l.Produced = member("ncclComm.workFifoProduced", 4)
	l.Error, l.InitState = member("ncclComm.asyncResult", 4), member("ncclComm.initState", 4)
	l.Abort, l.Destroying = member("ncclComm.abortFlag", 8), member("ncclComm.destroyFlag", 4)
	l.Finalized, l.Graphs = member("ncclComm.finalizeCalled", 1), member("ncclComm.persistentRefs", 4)
	// 2.27 has no count of windows, but its symmetric heap is empty until the first is registered.
	l.Windows = cmp.Or(member("ncclComm.devrState.winSortedCount", 4), member("ncclComm.symAllocHead", 8))
	l.Leader, l.NextInProcess = member("ncclComm.intraComm0", 8), member("ncclComm.intraNext", 8)
	l.Peers, l.Shared, l.Proxy = member("ncclComm.peerInfo", 8), member("ncclComm.sharedRes", 8), member("ncclComm.proxyState", 8)

	l.SharedUsers, l.SharedTotal = member("ncclSharedResources.refCount", 4), member("ncclSharedResources.collOpCount", 8)
	l.SharedGraphs = member("ncclSharedResources.persistentRefs", 4)
	l.SharedPeerOps.Offset, l.SharedPeerOps.Size = s.Member("ncclSharedResources.p2pOpCount")
	l.PeerHost, l.PeerPID = member("ncclPeerInfo.hostHash", 8), member("ncclPeerInfo.pidHash", 8)
	l.PeerComm = member("ncclPeerInfo.comm", 8)

	l.ProxyError, l.ProxyActive = member("ncclProxyState.asyncResult", 4), member("ncclProxyState.progressState.active", 8)
	l.OpNext, l.OpNextOfPeer = member("ncclProxyArgs.next", 8), member("ncclProxyArgs.nextPeer", 8)
	l.OpCount = member("ncclProxyArgs.opCount", 8)
	if first, size := s.Member("ncclProxyArgs.subs"); size != 0 {
		l.OpDone = member("ncclProxySubArgs.done", 8)
		l.OpDone.Offset += first
	}
}

// CanFind reports whether the build's communicators can be told from other memory.
func (l *StateLayout) CanFind() bool { return l.Rank.Size != 0 && (l.HasMagic || l.Leader.Size != 0) }

func (l *StateLayout) notes(v vendor) []record.NoteInfo {
	note := record.NoteInfo{Cure: "use an unstripped " + v.name + " 2.26 or later"}
	switch {
	case !l.CanFind():
		note.Code, note.Message = "snapshot_no_communicators", l.Library+" has no list of its communicators and no mark on them, so only threads are read"
	case l.Size == 0:
		note.Code, note.Cure = "snapshot_stripped", v.useUnstripped
		note.Message = l.Library + " is stripped, so communicators have no counts, name, error or table of ranks, and a verdict is inferred from the threads"
	case l.Sequence.Size == 0:
		note.Code = "snapshot_no_sequence"
		note.Message = l.Library + " counts collectives of all types together, so their numbers are inferred, and ranks that issued different ones look alike"
	default:
		return nil
	}
	return []record.NoteInfo{note}
}
