package agent

import (
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/decode/internal/nccl"
	"github.com/gtrace/gtrace/internal/record"
)

// NCCL's types of event, and the state that ends a channel's. They are the same from interface 4 on.
const (
	groupEvent      = 1 << 0
	collectiveEvent = 1 << 1
	transferEvent   = 1 << 2
	channelEvent    = 1 << 6

	channelStop = 22
)

// The words of each type's descriptor.
const (
	collectiveSequence, collectiveSend, collectiveReceive, collectiveCount, collectiveRoot, collectiveChannels = 0, 2, 3, 4, 5, 7
	// A transfer's count of channels is the byte after its peer.
	transferBuffer, transferCount, transferPeer = 1, 3, 4
	channelID, channelTimer                     = 0, 1
)

type startedChannel struct {
	task uint64
	nccl.Report
}

func (p *plugin) start(h job.Hit) {
	word := func(n record.Field) uint64 { return h.OrZero(record.PluginWord + n) }
	handle := h.OrZero(record.PluginHandle)
	p.isOther = true
	switch h.OrZero(record.PluginType) {
	case groupEvent:
		p.StartRun(h.On, h.OrZero(record.PluginSlot))
	case collectiveEvent:
		p.AddTask(h.On, handle, nccl.Task{
			Send: word(collectiveSend), Receive: word(collectiveReceive), Count: word(collectiveCount),
			Sequence: word(collectiveSequence), Peer: int(int32(word(collectiveRoot))), Channels: int(uint8(word(collectiveChannels))),
		})
	case transferEvent:
		p.AddTask(h.On, handle, nccl.Task{
			IsTransfer: true, Send: word(transferBuffer), Receive: word(transferBuffer), Count: word(transferCount),
			Peer: int(int32(word(transferPeer))), Channels: int(uint8(word(transferPeer) >> 32)),
		})
	case channelEvent:
		p.started.Put(handle, startedChannel{h.OrZero(record.PluginParent), nccl.Report{
			Channel: int(uint8(word(channelID))), Start: word(channelTimer), StartSeen: h.Time(),
		}})
	}
}

func (p *plugin) state(h job.Hit) {
	handle := h.OrZero(record.PluginStateHandle)
	stop, known := h.Get(record.PluginStateWord)
	if c, ok := p.started[handle]; ok && known && h.Int(record.PluginStateValue).Value == channelStop {
		delete(p.started, handle)
		c.Stop, c.StopSeen = stop, h.Time()
		p.Report(c.task, c.Report)
	}
}
