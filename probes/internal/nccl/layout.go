package nccl

import (
	"github.com/gtrace/gtrace/probes/internal/elffile"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

// A commLayout says where a build keeps a communicator's identity.
type commLayout struct {
	hash, rank, ranks, device, bus, nodes, name probe.Member
}

// A planLayout says where a build keeps what it decides about a launch.
type planLayout struct {
	// In ncclComm, and in what it points to.
	sequence, graphs, opCount, shared, sharedOpCount, proxy, proxyThread probe.Member
	// In ncclKernelPlan.
	comm, kernel, captured, deferred, usesProxy, ops, tasks, peerTasks, broadcastTasks, groupEvent probe.Member
	// In ncclTaskColl.
	task struct{ next, function, send, receive, count, dtype, algorithm, protocol, channels probe.Member }
	// In ncclProxyArgs.
	proxyOp probe.Member
}

// readDWARF leaves out a member whose size is not the expected one, since its meaning has changed.
func readDWARF(file *elffile.File) (c commLayout, p planLayout, err error) {
	structs := []string{"ncclComm", "ncclKernelPlan", "ncclTaskColl", "ncclSharedResources", "ncclProxyState", "ncclProxyArgs"}
	err = file.WithStructs("enqueue", structs, func(s elffile.Structs) {
		member := func(path string, wantSize int) probe.Member {
			if offset, size := s.Member(path); size == wantSize {
				return probe.Member{Offset: offset, Size: size}
			}
			return probe.Member{}
		}
		c = commLayout{
			hash:   member("ncclComm.commHash", 8),
			rank:   member("ncclComm.rank", 4),
			ranks:  member("ncclComm.nRanks", 4),
			device: member("ncclComm.cudaDev", 4),
			bus:    member("ncclComm.busId", 8),
			nodes:  member("ncclComm.nNodes", 4),
			name:   member("ncclComm.config.commName", 8),
		}
		p = planLayout{
			graphs:         member("ncclComm.persistentRefs", 4),
			opCount:        member("ncclComm.collOpCount", 8),
			shared:         member("ncclComm.sharedRes", 8),
			sharedOpCount:  member("ncclSharedResources.collOpCount", 8),
			proxy:          member("ncclComm.proxyState", 8),
			proxyThread:    member("ncclProxyState.progressState.thread", 8),
			comm:           member("ncclKernelPlan.comm", 8),
			kernel:         member("ncclKernelPlan.kernelFn", 8),
			captured:       member("ncclKernelPlan.persistent", 1),
			deferred:       member("ncclKernelPlan.isHostCbEnq", 1),
			usesProxy:      member("ncclKernelPlan.hasProxyOps", 1),
			ops:            member("ncclKernelPlan.collOpCount", 4),
			tasks:          member("ncclKernelPlan.collTaskQueue.head", 8),
			peerTasks:      member("ncclKernelPlan.p2pTaskQueue.head", 8),
			broadcastTasks: member("ncclKernelPlan.bcastTaskQueue.head", 8),
			groupEvent:     member("ncclKernelPlan.groupEventHandle", 8),
			proxyOp:        member("ncclProxyArgs.opCount", 8),
		}
		p.task.next = member("ncclTaskColl.next", 8)
		p.task.function = member("ncclTaskColl.func", 4)
		p.task.send = member("ncclTaskColl.sendbuff", 8)
		p.task.receive = member("ncclTaskColl.recvbuff", 8)
		p.task.count = member("ncclTaskColl.count", 8)
		p.task.dtype = member("ncclTaskColl.datatype", 4)
		p.task.algorithm = member("ncclTaskColl.algorithm", 1)
		p.task.protocol = member("ncclTaskColl.protocol", 1)
		p.task.channels = member("ncclTaskColl.nChannels", 1)

		// Until the release that added ncclComm.profiler, the numbers advance only under a plugin.
		if _, size := s.Member("ncclComm.profiler"); size != 0 {
			p.sequence.Offset, p.sequence.Size = s.Member("ncclComm.seqNumber")
		}
	})
	return c, p, err
}
