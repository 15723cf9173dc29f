package agent

import (
	"strings"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/decode/internal/nccl"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// A plugin hands on what NCCL has told a profiler plugin, whether gtrace's or another.
type plugin struct {
	*nccl.Plugin
	process *job.Process
	// plans holds the agent's number for each thread's latest plan.
	plans job.Table[uint32, uint64]
	// started holds the channels that are running, by the other plugin's handles.
	started job.Table[uint64, startedChannel]
	// isOther says that the plugin is not gtrace's.
	isOther bool
}

func newPlugin(process *job.Process, to *nccl.Plugin) plugin {
	return plugin{Plugin: to, process: process, plans: job.Table[uint32, uint64]{}, started: job.Table[uint64, startedChannel]{}}
}

func (p *plugin) task(h job.Hit) {
	if plan := h.OrZero(record.AgentTaskPlan); p.plans[h.On.ID] != plan {
		p.plans.Put(h.On.ID, plan)
		p.StartRun(h.On, h.OrZero(record.AgentTaskPlanSlot))
	}
	t := nccl.Task{
		IsTransfer: h.OrZero(record.AgentTaskIsTransfer) != 0,
		Send:       h.OrZero(record.AgentTaskSend), Receive: h.OrZero(record.AgentTaskReceive),
		Count: h.OrZero(record.AgentTaskCount), Sequence: h.OrZero(record.AgentTaskSequence),
		Peer: h.Int(record.AgentTaskPeer).Value, Channels: h.Int(record.AgentTaskChannels).Value,
		Untimed: h.OrZero(record.AgentTaskIsUntimed) != 0,
		Comm: event.Communicator{
			Hash: h.Optional(record.AgentTaskCommHash), Rank: h.Int(record.AgentTaskRank),
			Ranks: h.Int(record.AgentTaskRanks), Nodes: h.Int(record.AgentTaskNodes),
		},
	}
	t.Comm.Name = string(h.Tail())
	for _, word := range []*string{&t.Function, &t.DataType, &t.Algo, &t.Proto} {
		*word, t.Comm.Name, _ = strings.Cut(t.Comm.Name, "\t")
	}
	p.AddTask(h.On, h.OrZero(record.AgentTaskID), t)
}

func (p *plugin) channel(h job.Hit) {
	p.Report(h.OrZero(record.ChannelTask), nccl.Report{
		Channel: h.Int(record.ChannelID).Value, Start: h.OrZero(record.ChannelStart), Stop: h.OrZero(record.ChannelStop),
		StartSeen: p.process.FromUnix(h.OrZero(record.ChannelStartSeen)), StopSeen: p.process.FromUnix(h.OrZero(record.ChannelStopSeen)),
	})
}

func (p *plugin) cancel() {
	p.Cancel()
	clear(p.started)
}
