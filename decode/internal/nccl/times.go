package nccl

import (
	"cmp"
	"slices"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// Apply implements job.Parts. A kernel that CUPTI has not timed gets the extent of its channels, if
// that covers all of its calls.
func (r *run) Apply(kernel *job.Pending, doneBy int64) {
	r.ended(doneBy)
	if !r.final {
		s := r.plugin.steps[r.comm()]
		r.outOfStep = s.lost || r.extent.ok && r.isFromBefore(s.stop)
	}
	r.noteDistrust()
	var toHost int64
	if r.extent.ok && r.trusted() {
		toHost = r.place(kernel.Span)
	}
	timed := 0
	for i, tasks := range r.tasksByCall() {
		c := r.launch.calls[i]
		if len(tasks) > 0 {
			r.complete(c, tasks[0])
		}
		if giveTimes(c.event, tasks, toHost) {
			timed++
		}
	}
	switch {
	case kernel.Span.Timing == event.Device:
	case timed == len(r.launch.calls):
		kernel.Span = event.Span{Timing: event.Device, Start: int64(r.extent.start) + toHost, Duration: int64(r.extent.stop - r.extent.start)}
	case timed > 0:
		kernel.Span.Batch = 0 // not all of its riders share its end
	}
}

// tasksByCall returns the tasks of each of the launch's calls.
func (r *run) tasksByCall() [][]*task {
	calls := r.launch.calls
	byCall := make([][]*task, len(calls))
	// A group may hold thousands of transfers, so each task is compared only with the calls on its buffer.
	byBuffer := map[uint64][]int{}
	for i, c := range calls {
		buffer := c.receive
		if c.function == record.Send {
			buffer = c.send
		}
		byBuffer[buffer] = append(byBuffer[buffer], i)
	}
	for _, t := range r.tasks {
		alike := byBuffer[t.Receive]
		if i := slices.IndexFunc(alike, func(i int) bool { return byCall[i] == nil && t.belongsTo(calls[i]) }); i >= 0 {
			byCall[alike[i]] = []*task{t}
		} else if i := slices.IndexFunc(calls, t.isPartOf); i >= 0 {
			byCall[i] = append(byCall[i], t)
		}
	}
	return byCall
}

// complete gives a call what only the plugin was told, as where NCCL is stripped or counts late.
func (r *run) complete(c *call, t *task) {
	details := c.event.Collective
	t.describe(details)
	if t.Comm.Hash.OK && !c.comm.Nodes.OK {
		c.event.Comm = r.plugin.tell(t.Comm).Communicator
	}
	if hash := c.event.Comm.Hash; !t.IsTransfer && !details.Seq.OK {
		if details.Seq = event.Some(t.Sequence); hash.OK {
			details.Match, details.Inferred = key(hash.Value, uint64(c.function), t.Sequence), false
		}
	}
}

// giveTimes gives a collective its channels and, as NCCL's Inspector does, the span of the longest.
func giveTimes(e *job.Pending, tasks []*task, toHost int64) bool {
	var channels []event.Channel
	for _, t := range tasks {
		if !t.hasTimes() {
			return false
		}
		for _, r := range t.reports {
			channels = append(channels, event.Channel{
				ID: r.Channel, Start: int64(r.Start) + toHost, Duration: int64(r.Stop - r.Start), StartSeen: r.StartSeen, StopSeen: r.StopSeen,
			})
		}
	}
	if len(channels) == 0 {
		return false
	}
	channels = oneForEachID(channels)
	longest := slices.MaxFunc(channels, func(a, b event.Channel) int { return cmp.Compare(a.Duration, b.Duration) })
	e.Span = event.Span{Timing: event.Device, Start: longest.Start, Duration: longest.Duration}
	e.Collective.Timed = &event.ChannelTimes{Planned: tasks[0].planned, Channels: channels}
	return true
}

// oneForEachID sorts channels, and merges the parts that one has had in several tasks.
func oneForEachID(channels []event.Channel) []event.Channel {
	slices.SortFunc(channels, func(a, b event.Channel) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Start, b.Start)) })
	merged := channels[:1]
	for _, c := range channels[1:] {
		if last := &merged[len(merged)-1]; last.ID == c.ID {
			last.Duration = max(last.Duration, c.Start+c.Duration-last.Start)
			last.StartSeen, last.StopSeen = min(last.StartSeen, c.StartSeen), max(last.StopSeen, c.StopSeen)
		} else {
			merged = append(merged, c)
		}
	}
	return merged
}
