package nccl

import (
	"maps"
	"slices"
	"strings"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
)

// replayed emits the collectives of a run that had no launch. They have no sequence number, since
// ranks count replays only if a plugin of theirs listened to the capture, and only in some releases.
func (r *run) replayed() {
	p := r.plugin
	// With no graph, the launch came before the trace. With no plans, it may be one that was deferred.
	if !p.process.Replays || p.guessed || !r.extent.ok || !r.tasks[0].Comm.Hash.OK {
		return
	}
	r.noteDistrust()
	toHost := r.place(event.Span{})
	for _, t := range r.tasks {
		if e := p.newReplayed(t); e != nil {
			giveTimes(e, []*task{t}, toHost)
			p.process.Emit(e)
		}
	}
}

func (p *Plugin) newReplayed(t *task) *job.Pending {
	for _, traits := range functions {
		if traits.name != t.Function {
			continue
		}
		comm := p.tell(t.Comm)
		e := p.process.NewFact(event.KindCollective, traits.name, t.planned)
		e.Replayed, e.Comm, e.GPU, e.Collective = true, comm.Communicator, comm.gpu, &event.CollectiveCall{}
		t.describe(e.Collective)
		t.describeSize(e)
		if traits.hasPeer {
			e.Collective.Peer = event.Some(t.Peer)
		} else if traits.hasRoot {
			e.Collective.Root = event.Some(t.Peer)
		}
		return e
	}
	return nil
}

func (t *task) describeSize(e *job.Pending) {
	name := strings.ToLower(strings.TrimPrefix(t.DataType, "nccl"))
	i := slices.IndexFunc(dataTypes, func(d dataType) bool { return d.name == name })
	if i < 0 {
		return
	}
	e.Bytes = event.Some(t.Count * dataTypes[i].size)
	// These two are rewritten to bytes, so the caller's type is not known.
	if t.Function != "AllGather" && t.Function != "Broadcast" {
		e.Collective.Count, e.Collective.DataType = event.Some(t.Count), name
	}
}

// A toldComm is a communicator as the plugin was told of it, with what the probes have seen of it.
type toldComm struct {
	*event.Communicator
	gpu string
}

func (p *Plugin) tell(told event.Communicator) *toldComm {
	key := commKey{told.Hash.Value, told.Rank}
	if known := p.told[key]; known != nil {
		return known
	}
	c := &toldComm{Communicator: &told}
	for _, handle := range slices.Sorted(maps.Keys(p.comms)) {
		if seen := p.comms[handle]; seen.Hash == told.Hash && seen.Rank == told.Rank {
			told.Handle, told.Device, c.gpu = handle, seen.Device, seen.gpu
		}
	}
	p.process.JoinCommunicator(told.Rank.Value, told.Ranks.Value)
	p.told.Put(key, c)
	return c
}
