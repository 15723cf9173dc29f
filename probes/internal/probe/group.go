package probe

import (
	"cmp"

	"github.com/gtrace/gtrace/internal/record"
)

var groupOfKind = map[record.Kind]record.Group{
	record.Sync: record.Waits, record.HIPWait: record.Waits,
	record.EventRecord: record.StreamOrder, record.StreamWait: record.StreamOrder,
	record.Query: record.Polls,

	record.Launch: record.Work, record.RuntimeLaunch: record.Work, record.Copy: record.Work,
	record.HIPLaunch: record.Work, record.HIPEnqueue: record.Work, record.AgentCopy: record.Work, record.SignalState: record.Work,
	record.AgentCall: record.Work, record.AgentMemset: record.Work, record.AgentWork: record.Work,

	record.Alloc: record.Memory, record.Free: record.Memory,
	record.PoolAlloc: record.Memory, record.PoolFree: record.Memory, record.Access: record.Memory,

	record.ProxyDone: record.Network, record.PluginStart: record.Network, record.PluginState: record.Network,
}

var groupOfLibrary = map[record.Library]record.Group{
	record.OfMath: record.Products, record.OfNVTX: record.Ranges, record.OfProfiler: record.Profiler,
}

// Group returns the probes with which the call's own are taken out.
func (c Call) Group() record.Group {
	if c.SetsSignal {
		return record.Work
	}
	r := cmp.Or(c.Entry, c.Return, &Record{})
	return cmp.Or(c.ShedWith, groupOfKind[r.Kind], groupOfLibrary[r.Kind.Library()])
}
