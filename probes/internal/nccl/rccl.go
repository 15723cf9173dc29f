package nccl

import (
	"slices"
	"strings"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/elffile"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

// RCCL is the table of AMD's port of NCCL, which has the same functions and a few more.
var RCCL = probe.Table{
	Name:        rccl.name,
	Calls:       Table.Calls,
	Inspect:     inspectRCCL,
	AddressFlag: record.AddressInNCCL,
	AlsoNeeds:   slices.Concat(Table.AlsoNeeds, implementationSymbols()),
}

var rccl = vendor{
	name:          "RCCL",
	onlyInDWARF:   "sequence number, algorithm, protocol, channels, node count or communicator name",
	useUnstripped: "use a build that keeps its symbols and debug information, as CMake's RelWithDebInfo does",
}

// lastRCCLRead is past the newest release whose source was seen to keep the hash before the rank.
const lastRCCLRead = 22900

// isRCCL goes by a function that every RCCL has, and NVIDIA's library does not.
func isRCCL(functions elffile.Functions) bool {
	return len(functions["ncclAllToAllv"])+len(functions["ncclAlltoAllv"]) > 0
}

func inspectRCCL(file *elffile.File, functions elffile.Functions) probe.Build {
	if !isRCCL(functions) {
		return probe.Build{}
	}
	e := exports{file, functions}.behindStubs()
	build := rccl.inspect(e, e.rcclLayout())
	// The kernels are timed at their queues, so the network thread is not worth a probe.
	build.Calls = slices.DeleteFunc(build.Calls, func(c probe.Call) bool { return c.Symbol == proxyDone })
	if strings.HasPrefix(file.SOName(), "librccl") {
		markInnerCalls(build.Calls)
	} else {
		build.Notes = append(build.Notes, record.NoteInfo{
			Code:    "rccl_linked_in",
			Message: "RCCL is linked into another file, so the calls that it makes to itself cannot be told from the job's, and are shown too",
			Cure:    "link librccl.so",
		})
	}
	return build
}

// markInnerCalls lets the decoder leave out RCCL's calls to its own exported functions. It makes an
// all-to-all of sends and receives, and calls a collective again where MSCCL has no algorithm for it.
func markInnerCalls(calls []probe.Call) {
	for _, c := range calls {
		switch c.Entry.Kind {
		case record.Collective:
			c.Entry.Fields[record.CollectiveMayBeInner] = probe.Constant(1)
		case record.GroupStart:
			c.Entry.Fields = probe.Fields{record.GroupCaller: probe.Caller}
		}
	}
}

// rcclLayout looks for three members in a row, one in each accessor. clang may inline the checks that
// an accessor starts with, and they read other members.
func (e exports) rcclLayout() (l commLayout) {
	ranks, devices := e.memberLoads(getRanks, 4), e.memberLoads(getDevice, 4)
	for _, rank := range e.memberLoads(getRank, 4) {
		found := commLayout{rank: rank, ranks: rank, device: rank}
		found.ranks.Offset += 4
		found.device.Offset += 8
		if !slices.Contains(ranks, found.ranks) || !slices.Contains(devices, found.device) {
			continue
		}
		if l.rank.Size != 0 && l != found {
			return commLayout{}
		}
		l = found
	}
	if version := e.version(); l.rank.Size != 0 && firstWithHash <= version && version < lastRCCLRead {
		l.hash = l.beforeRank()
	}
	return l
}
