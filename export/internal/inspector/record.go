package inspector

import (
	"time"

	"github.com/gtrace/gtrace/internal/event"
)

const microsecond = int64(time.Microsecond)

// The values of rec_mechanism. Only the first is Inspector's own.
const (
	byChannels     = "nccl_profiler_interface"
	byKernel       = "kernel_span"
	bySharedKernel = "shared_kernel_span"
)

// A record is what one line says.
type record struct {
	process   event.ProcessID
	comm      event.Communicator
	mechanism string
	launch    uint64

	name          string
	number, bytes event.Optional[uint64]
	peer          event.Optional[int]
	// completed is when Inspector would have had the record ready.
	duration, completed int64
	algorithm, bus      event.Optional[float64]
	channels            *event.ChannelTimes
}

func recordOf(e *event.Event) record {
	r := record{
		process: e.Process.ID, mechanism: byKernel, launch: e.Launch,
		name: e.Name, bytes: e.Bytes, duration: e.Span.Duration, completed: e.Span.End(),
	}
	if e.Comm != nil {
		r.comm = *e.Comm
	}
	if c := e.Collective; c != nil {
		r.number, r.peer, r.channels = c.Seq, c.Peer, c.Timed
	}
	if r.channels != nil {
		r.mechanism = byChannels
		for _, c := range r.channels.Channels {
			r.completed = max(r.completed, c.StopSeen)
		}
	}
	// Inspector divides by whole microseconds, so that a record agrees with itself.
	rounded := event.Event{Kind: e.Kind, Name: e.Name, Comm: e.Comm, Bytes: e.Bytes, Span: e.Span}
	if r.duration >= microsecond {
		rounded.Span.Duration -= r.duration % microsecond
	}
	r.algorithm, r.bus = rounded.Bandwidth()
	return r
}

func (r *record) isTransfer() bool { return r.name == "Send" || r.name == "Recv" }

// isSplit reports whether NCCL makes sends and receives of the call, which are all that Inspector sees of it.
func (r *record) isSplit() bool {
	return r.name == "AlltoAll" || r.name == "AlltoAllv" || r.name == "Gather" || r.name == "Scatter"
}

// needsNoKernel reports whether NCCL does nothing for the call, or only copies.
func (r *record) needsNoKernel() bool {
	return r.launch == 0 && (r.bytes == event.Some[uint64](0) || r.comm.Ranks == event.Some(1))
}

// isWhole reports whether nothing but its number can be missing.
func (r *record) isWhole() bool {
	c := &r.comm
	return c.Hash.OK && c.Rank.OK && c.Ranks.OK && c.Nodes.OK && r.bytes.OK && (r.peer.OK || !r.isTransfer())
}
