package nccl

import (
	"slices"

	"github.com/gtrace/gtrace/probes/internal/elffile"
	"github.com/gtrace/gtrace/probes/internal/machine"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

const (
	getVersion = "ncclGetVersion"
	getRank    = "ncclCommUserRank"
	getRanks   = "ncclCommCount"
	getDevice  = "ncclCommCuDevice"
)

// A communicator starts with kilobytes of channels. Smaller offsets belong to other structs.
const minMemberOffset = 4096

// Versions, as ncclGetVersion gives them.
const (
	firstWithHash       = 21800
	firstWithHashInNVTX = 22600
)

// exports reads the code of a library's exported functions, which stripping leaves in place.
type exports struct {
	file      *elffile.File
	functions elffile.Functions
}

func (e exports) code(name string) []byte {
	if len(e.functions[name]) != 1 {
		return nil
	}
	code, _ := e.file.Code(e.functions[name][0]) // code that cannot be read shows no offset
	return code
}

func (e exports) version() int {
	version, _ := machine.StoredConstant(e.code(getVersion))
	return version
}

// memberLoads returns the members of this size that a function reads.
func (e exports) memberLoads(name string, size int) (members []probe.Member) {
	for _, l := range machine.Loads(e.code(name)) {
		if l.Size == size && l.Offset >= minMemberOffset {
			members = append(members, probe.Member(l))
		}
	}
	return slices.Compact(members)
}

// onlyLoad returns the member of this size that a function reads, if it reads exactly one.
func (e exports) onlyLoad(name string, size int) probe.Member {
	if members := e.memberLoads(name, size); len(members) == 1 {
		return members[0]
	}
	return probe.Member{}
}

func (e exports) layout() commLayout {
	l := commLayout{rank: e.onlyLoad(getRank, 4), ranks: e.onlyLoad(getRanks, 4), device: e.onlyLoad(getDevice, 4)}
	if l.rank.Size == 0 || l.ranks.Size == 0 || l.rank == l.ranks {
		return commLayout{}
	}
	// No accessor gives the hash. It lies just before the rank in the source of every release that
	// has one, and newer releases confirm that by reading it for their NVTX ranges.
	hash, version := l.beforeRank(), e.version()
	if e.onlyLoad("ncclAllReduce", 8) == hash || firstWithHash <= version && version < firstWithHashInNVTX {
		l.hash = hash
	}
	return l
}

func (l commLayout) beforeRank() probe.Member {
	return probe.Member{Offset: l.rank.Offset - 8, Size: 8}
}
