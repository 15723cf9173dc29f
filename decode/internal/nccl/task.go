package nccl

import (
	"slices"
	"strings"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// maxChannels is what NCCL's one byte for a channel's id allows.
const maxChannels = 256

// A Task is a collective, a send or a receive as NCCL describes it to a plugin. An all-to-all, a gather
// and a scatter come as their sends and receives.
type Task struct {
	IsTransfer bool
	// A transfer has its one buffer in both.
	Send, Receive uint64
	// Count is in bytes for an AllGather and a Broadcast.
	Count, Sequence uint64
	// Peer is the root of a collective.
	Peer int
	// Channels is 0 where NCCL does not say. A transfer may use fewer.
	Channels int
	// Untimed says that NCCL's timers were off, so that no Report will come.
	Untimed bool

	// The rest is known only to gtrace's own plugin, and is in NCCL's words.
	Function, DataType, Algo, Proto string
	Comm                            event.Communicator
}

// A Report is the time of one channel's part of a task.
type Report struct {
	Channel int
	// Start and Stop are by the GPU's timer.
	Start, Stop uint64
	// StartSeen and StopSeen are when the host had learned of each.
	StartSeen, StopSeen int64
}

type task struct {
	Task
	run     *run
	handle  uint64
	planned int64
	reports []Report
}

func (t *task) add(report Report) {
	// A plugin that gives one handle to two tasks makes a channel report twice.
	twice := slices.ContainsFunc(t.reports, func(other Report) bool { return other.Channel == report.Channel })
	if twice || report.Stop-report.Start > uint64(longestRun) || len(t.reports) >= maxChannels {
		t.run.garbled = true
		return
	}
	t.reports = append(t.reports, report)
	t.run.extent.add(report.Start, report.Stop)
}

// counted reports whether every report that the task can have is there.
func (t *task) counted() bool { return t.Channels > 0 && len(t.reports) >= t.Channels }

// belongsTo reports whether the task is the whole of a call.
func (t *task) belongsTo(c *call) bool {
	details := c.event.Collective
	switch {
	case t.Function != "" && t.Function != c.event.Name:
		return false
	case t.IsTransfer:
		return (c.function == record.Send && c.send == t.Send || c.function == record.Recv && c.receive == t.Receive) &&
			details.Peer == event.Some(t.Peer) && t.Count == c.count
	}
	return c.function < record.SequencedFunctions && c.receive == t.Receive && (c.send == 0 || c.send == t.Send) &&
		(t.Count == c.count || event.Some(t.Count) == c.event.Bytes) && (!details.Seq.OK || details.Seq.Value == t.Sequence)
}

// isPartOf reports whether the task is one of the transfers into which NCCL turns a call.
func (t *task) isPartOf(c *call) bool {
	size := c.event.Bytes.Value * uint64(c.comm.Ranks.Value)
	return t.IsTransfer && record.AlltoAll <= c.function && c.function <= record.Gather && t.Count == c.count &&
		(t.Send-c.send < size || t.Receive-c.receive < size)
}

// inOurWords returns the name that NCCL writes in capitals and with underscores.
func inOurWords(names []string, theirs string) string {
	theirs = strings.ReplaceAll(theirs, "_", "")
	if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, theirs) }); i >= 0 {
		return names[i]
	}
	return ""
}

// describe fills in what the probes could not read of a collective.
func (t *task) describe(details *event.CollectiveCall) {
	if t.IsTransfer {
		return
	}
	if details.Algo == "" {
		details.Algo, details.Proto = inOurWords(algorithms, t.Algo), inOurWords(protocols, t.Proto)
	}
	if t.Channels > 0 {
		details.Channels = event.Some(t.Channels)
	}
}
