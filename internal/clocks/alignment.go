package clocks

import (
	"cmp"
	"slices"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

// An Alignment moves the times of several hosts to one clock. The zero value moves nothing.
type Alignment struct {
	// Clocks has the reference first.
	Clocks []*Clock
	byHost map[string]*Clock
}

// Move returns a host's time on the common clock.
func (a Alignment) Move(host string, time int64) int64 {
	if c := a.byHost[host]; c != nil && time != 0 {
		return c.moved(time)
	}
	return time
}

// Apply moves an event's times. What the GPU's clock measured keeps its duration. Anything else has
// both ends moved, so that ranges still nest.
func (a Alignment) Apply(e *event.Event) {
	c := a.byHost[e.Where()]
	if c == nil || c.Offset == 0 && c.Drift == 0 || e.Time == 0 {
		return
	}
	called := c.moved(e.Time)
	if e.HostDuration.OK {
		e.HostDuration.Value = c.moved(e.Time+e.HostDuration.Value) - called
	}
	e.Time = called
	if e.Span.Timing == event.Untimed {
		return
	}
	start := c.moved(e.Span.Start)
	if e.Span.Timing != event.Device {
		e.Span.Duration = c.moved(e.Span.End()) - start
	}
	e.Span.Start = start
	if e.Collective != nil && e.Collective.Timed != nil {
		times := event.ChannelTimes{Planned: c.moved(e.Collective.Timed.Planned), Channels: slices.Clone(e.Collective.Timed.Channels)}
		for i := range times.Channels {
			channel := &times.Channels[i]
			channel.Start, channel.StartSeen, channel.StopSeen = c.moved(channel.Start), c.moved(channel.StartSeen), c.moved(channel.StopSeen)
		}
		e.Collective.Timed = &times
	}
}

var methodWords = map[string]string{
	event.Device.String():   "by the ends of collectives on the GPUs",
	event.Observed.String(): "by the observed ends of collectives",
	event.Bound.String():    "by the waits for collectives, since their wall times cannot be right",
	Wall:                    "by wall time",
}

// String says how the hosts were aligned and how well, or returns "" for a single host.
func (a Alignment) String() string {
	if len(a.Clocks) < 2 {
		return ""
	}
	var parts []string
	for _, method := range []string{event.Device.String(), event.Observed.String(), event.Bound.String(), Wall} {
		if group := slices.DeleteFunc(slices.Clone(a.Clocks), func(c *Clock) bool { return c.Method != method }); len(group) > 0 {
			parts = append(parts, describe(group))
		}
	}
	return "Aligned to " + a.Clocks[0].Host + ": " + text.Join("; ", parts...)
}

func describe(group []*Clock) string {
	size := func(c *Clock) int64 { return max(c.Offset, -c.Offset) }
	furthest := slices.MaxFunc(group, func(a, b *Clock) int { return cmp.Compare(size(a), size(b)) })
	words := furthest.Host
	if len(group) > 1 {
		words = text.Plural(uint64(len(group)), "host")
	}
	words += " " + methodWords[furthest.Method]
	if furthest.Offset != 0 {
		direction := " behind"
		if furthest.Offset < 0 {
			direction = " ahead"
		}
		words += " (" + furthest.Host + " was " + text.Duration(size(furthest)) + direction + ")"
	}
	var worst int64
	for _, c := range group {
		if c.Error == nil {
			return words + ", with an unknown error"
		}
		worst = max(worst, *c.Error)
	}
	return words + ", to within " + text.Duration(worst)
}
