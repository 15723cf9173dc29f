//go:build linux

package rocm

import (
	"sync/atomic"

	"github.com/gtrace/gtrace/internal/aql"
	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/codeobject"
	"github.com/gtrace/gtrace/probes/internal/poller"
	"github.com/gtrace/gtrace/probes/internal/recorder"
)

// An annotator defines what one process's records refer to, and tells the poller of its signals.
type annotator struct {
	devices  *devices
	code     *code
	captures *captures
	watched  *poller.Process

	// added holds the copies of ROCr that have been loaded since the last record. A process may have
	// several, as when a Python wheel brings its own.
	added chan runtime
	// dormant marks a forked child until its first call. Data workers have their parent's ROCr, make no
	// use of it, and come and go by the hundred.
	dormant atomic.Bool
}

// add takes a copy of ROCr. It is safe for concurrent use.
func (a *annotator) add(r runtime) {
	select {
	case a.added <- r:
	default: // no process has that many
	}
}

// begin takes in the copies of ROCr that are new, and returns the code that they have already.
func (a *annotator) begin() (present []*codeobject.Object) {
	for len(a.added) > 0 {
		r := <-a.added
		a.devices.add(r.agents)
		present = append(present, a.code.add(r.code)...)
	}
	return present
}

// Annotate implements recorder.Annotator.
func (a *annotator) Annotate(r record.Record, out recorder.Margin) bool {
	if r.Source() == record.FromProbes {
		a.dormant.Store(false)
		for _, object := range a.begin() {
			out.Write(record.CodeObject, describe(object, record.CodePresent), []byte(object.URI))
		}
	}
	a.devices.restate(r.Source(), out)
	switch r.Kind() {
	case record.Packet:
		a.packet(r, out)
	case record.HIPLaunch, record.CaptureBegin, record.CaptureEnd:
		a.captures.follow(r, out)
	case record.QueueCreated:
		a.devices.queueCreated(r)
		return false
	case record.QueueDestroying:
		a.watched.ForgetQueue(r.OrZero(record.QueueAddress), r.OrZero(record.QueueID))
		return false
	case record.Lost:
		a.code.doubt(r.Time())
	case record.SignalState:
		if r.Source() == record.FromProbes && int64(r.OrZero(record.SignalValue)) <= 0 {
			a.watched.ForgetSignal(r.OrZero(record.SignalHandle))
		}
	case record.PoolAlloc:
		a.devices.definePool(r.OrZero(record.PoolHandle), out)
	case record.Access:
		for i := range min(r.OrZero(record.AccessAgentCount), record.MaxAccessAgents) {
			a.devices.defineAgent(r.OrZero(record.AccessAgents+record.Field(i)), out)
		}
	case record.AgentCopy:
		for _, field := range [...]record.Field{record.AgentCopyFrom, record.AgentCopyTo, record.AgentCopyBy} {
			a.devices.defineAgent(r.OrZero(field), out)
		}
		a.watched.WatchSignal(r.OrZero(record.AgentCopySignal))
	case record.Frozen, record.Destroying, record.Destroyed, record.SymbolFound, record.SymbolInfo:
		a.code.follow(r, out)
		return false
	default:
		for _, field := range r.Pointers().GPUCode {
			a.code.define(r.OrZero(field), r.Time(), out)
		}
	}
	return true
}

func (a *annotator) packet(r record.Record, out recorder.Margin) {
	a.devices.defineQueue(r.OrZero(record.PacketQueue), r.OrZero(record.PacketQueueID), out)
	packet := (*aql.Packet)(r.Tail())
	if packet.Type() == aql.Kernel {
		a.code.define(packet.KernelObject(), r.Time(), out)
	}
	a.watched.WatchSignal(packet.Signal())
}
