// Package nccl says what to probe in NCCL and RCCL, and finds where one build keeps what is read.
package nccl

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

// Table is the table of NCCL, shared or linked into another file.
var Table = probe.Table{
	Name:        nccl.name,
	Calls:       slices.Concat(exportedCalls(commLayout{}), []probe.Call{{Symbol: launchKernel}, {Symbol: proxyDone}}),
	Inspect:     inspect,
	AddressFlag: record.AddressInNCCL,
	AlsoNeeds:   []string{getVersion, getRank, getRanks, getDevice},
}

// These are local symbols, which a stripped library lacks. Their mangled names fix their arguments.
const (
	launchKernel = "_Z16ncclLaunchKernelP8ncclCommP14ncclKernelPlan"
	proxyDone    = "_Z28ncclProfilerStopProxyOpEventiP13ncclProxyArgs"
)

var arg = probe.Arg

// A signature lists the fields that a collective's arguments fill, in order.
type signature []record.Field

const (
	send, receive, count = record.CollectiveSend, record.CollectiveReceive, record.CollectiveCount
	dtype, op, peer      = record.CollectiveType, record.CollectiveOp, record.CollectivePeer
	comm, stream         = record.CommHandle, record.CollectiveStream
	unread               = record.MaxFields
)

var collectives = []struct {
	symbol    string
	function  record.NCCLFunction
	arguments signature
}{
	{"ncclAllReduce", record.AllReduce, signature{send, receive, count, dtype, op, comm, stream}},
	{"ncclReduceScatter", record.ReduceScatter, signature{send, receive, count, dtype, op, comm, stream}},
	{"ncclReduce", record.Reduce, signature{send, receive, count, dtype, op, peer, comm, stream}},
	{"ncclAllGather", record.AllGather, signature{send, receive, count, dtype, comm, stream}},
	{"ncclAlltoAll", record.AlltoAll, signature{send, receive, count, dtype, comm, stream}},
	{"ncclBroadcast", record.Broadcast, signature{send, receive, count, dtype, peer, comm, stream}},
	{"ncclBcast", record.Broadcast, signature{receive, count, dtype, peer, comm, stream}},
	{"ncclGather", record.Gather, signature{send, receive, count, dtype, peer, comm, stream}},
	{"ncclScatter", record.Scatter, signature{send, receive, count, dtype, peer, comm, stream}},
	{"ncclSend", record.Send, signature{send, count, dtype, peer, comm, stream}},
	{"ncclRecv", record.Recv, signature{receive, count, dtype, peer, comm, stream}},
	{"ncclPutSignal", record.PutSignal, signature{send, count, dtype, peer, unread, unread, unread, unread, unread, comm, stream}},
	{"ncclSignal", record.Signal, signature{peer, unread, unread, unread, comm, stream}},
	{"ncclWaitSignal", record.WaitSignal, signature{unread, unread, comm, stream}},

	// RCCL's own. It took NCCL's spelling of all-to-all in 2.28.
	{"ncclAllReduceWithBias", record.AllReduce, signature{send, receive, count, dtype, op, comm, stream}},
	{"ncclAllToAll", record.AlltoAll, signature{send, receive, count, dtype, comm, stream}},
	{"ncclAllToAllv", record.AlltoAllv, signature{send, unread, unread, receive, unread, unread, dtype, comm, stream}},
	{"ncclAlltoAllv", record.AlltoAllv, signature{send, unread, unread, receive, unread, unread, dtype, comm, stream}},
}

func exportedCalls(l commLayout) []probe.Call {
	calls := []probe.Call{
		{Symbol: "ncclGroupStart", Entry: &probe.Record{Kind: record.GroupStart}},
		{Symbol: "ncclGroupEnd", Entry: &probe.Record{Kind: record.GroupEnd}, Return: probe.Returned},
		{Symbol: "ncclGroupSimulateEnd", Entry: &probe.Record{Kind: record.GroupEnd}, Return: probe.Returned},

		l.create("ncclCommInitRank", 0),
		l.create("ncclCommInitRankConfig", 0),
		l.create("ncclCommInitRankScalable", 0),
		l.create("ncclCommInitAll", 0),
		l.create("ncclCommSplit", 3),
		l.create("ncclCommShrink", 3),
		l.create("ncclCommGrow", 4),

		l.end("ncclCommFinalize"),
		l.end("ncclCommRevoke"),
		l.end("ncclCommDestroy"),
		l.end("ncclCommAbort"),
	}
	for _, c := range collectives {
		entry := l.collective(c.function, c.arguments)
		// From 2.32 most have a twin that takes options as one more argument.
		calls = append(calls, probe.Call{Symbol: c.symbol, Entry: entry}, probe.Call{Symbol: c.symbol + "Config", Entry: entry})
	}
	return calls
}

func (l commLayout) collective(function record.NCCLFunction, arguments signature) *probe.Record {
	fields := probe.Fields{record.CollectiveFunction: probe.Constant(function), record.CollectiveCaller: probe.Caller}
	for i, field := range arguments {
		switch field {
		case unread:
		case dtype, op, peer:
			fields[field] = arg(i).Int()
		default:
			fields[field] = arg(i)
		}
	}
	return l.describe(&probe.Record{Kind: record.Collective, Fields: fields}, fields[comm])
}

func (l commLayout) create(symbol string, outArgument int) probe.Call {
	made := l.describe(probe.ReturnedWith(probe.Fields{}), arg(outArgument).At(0, 8))
	return probe.Call{Symbol: symbol, Entry: &probe.Record{Kind: record.CommCreate}, Return: made}
}

func (l commLayout) end(symbol string) probe.Call {
	entry := l.describe(&probe.Record{Kind: record.CommEnd, Fields: probe.Fields{}}, arg(0))
	return probe.Call{Symbol: symbol, Entry: entry, Return: probe.Returned}
}

// describe adds a communicator's identity to a record. Reading it at every call is what makes
// communicators from before the attach as good as new ones.
func (l commLayout) describe(r *probe.Record, c probe.Value) *probe.Record {
	r.Text = c.Member(l.name)
	maps.Copy(r.Fields, probe.Fields{
		record.CommHandle: c,
		record.CommHash:   c.Member(l.hash),
		record.CommRank:   c.Member(l.rank),
		record.CommRanks:  c.Member(l.ranks),
		record.CommDevice: c.Member(l.device),
		record.CommBus:    c.Member(l.bus),
		record.CommNodes:  c.Member(l.nodes),
		record.CommName:   r.Text,
	})
	return r
}

// innerCalls need both a symbol table and debug information.
func (l planLayout) innerCalls() []probe.Call {
	c, plan, task := arg(0), arg(1), arg(0)
	// With sequence numbers to match by, the count of operations serves only the network thread.
	networked, counted := c.If(record.PlanUsesProxy), c
	if l.sequence.Size != 0 {
		counted = networked
	}
	// The second of each is where older releases keep the same.
	firstOp := cmp.Or(counted.Member(l.shared).Member(l.sharedOpCount), counted.Member(l.opCount))
	deferred := cmp.Or(plan.Member(l.deferred), c.Member(l.graphs))
	planned := &probe.Record{Kind: record.Plan, Link: plan.Member(l.tasks), Fields: probe.Fields{
		record.PlanComm:           c,
		record.PlanOwnComm:        plan.Member(l.comm),
		record.PlanKernel:         plan.Member(l.kernel),
		record.PlanCaptured:       plan.Member(l.captured),
		record.PlanDeferred:       deferred,
		record.PlanTasks:          plan.Member(l.tasks),
		record.PlanPeerTasks:      plan.Member(l.peerTasks),
		record.PlanBroadcastTasks: plan.Member(l.broadcastTasks),
		record.PlanFirstOp:        firstOp,
		record.PlanOps:            plan.Member(l.ops),
		record.PlanUsesProxy:      plan.Member(l.usesProxy),
		record.PlanProxyThread:    networked.Member(l.proxy).Member(l.proxyThread),
	}}
	for i := range min(l.sequence.Size/8, record.SequencedFunctions) {
		planned.Fields[record.PlanSequence+record.Field(i)] = c.At(l.sequence.Offset+8*i, 8)
	}
	if l.groupEvent.Size != 0 {
		planned.Fields[record.PlanEventSlot] = plan.Plus(l.groupEvent.Offset)
	}
	if planned.Link.Exists {
		planned.Node = &probe.Record{Kind: record.Task, Link: task.Member(l.task.next), Fields: probe.Fields{
			record.TaskNext:      task.Member(l.task.next),
			record.TaskFunction:  task.Member(l.task.function),
			record.TaskSend:      task.Member(l.task.send),
			record.TaskReceive:   task.Member(l.task.receive),
			record.TaskCount:     task.Member(l.task.count),
			record.TaskType:      task.Member(l.task.dtype),
			record.TaskAlgorithm: task.Member(l.task.algorithm),
			record.TaskProtocol:  task.Member(l.task.protocol),
			record.TaskChannels:  task.Member(l.task.channels),
		}}
	}
	calls := []probe.Call{{Symbol: launchKernel, Entry: planned}}
	// The matching start is not probed: it says when the host queued the operation, not the GPU.
	if op := arg(1).Member(l.proxyOp); op.Exists && l.proxyThread.Size != 0 {
		calls = append(calls, probe.Call{Symbol: proxyDone, Entry: &probe.Record{Kind: record.ProxyDone, Fields: probe.Fields{
			record.ProxyOp: op, record.ProxyStack: probe.Stack,
		}}})
	}
	return calls
}
