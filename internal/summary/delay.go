package summary

import (
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

// delays sums the times from a launch to its start on the GPU.
type delays struct {
	Device   delayTotals `json:"device,omitzero"`
	Observed delayTotals `json:"observed,omitzero"`
}

type delayTotals struct {
	Spans       uint64 `json:"spans"`
	Nanoseconds int64  `json:"delay_ns"`
	Longest     int64  `json:"longest_ns"`
}

// add leaves out collectives and products, whose launches are their kernels', and work without a launch of its own.
func (d *delays) add(e *event.Event) {
	if e.Replayed || e.TID == 0 && e.Packet == nil {
		return
	}
	delay := e.LaunchDelay()
	if !delay.OK || e.Kind != event.KindKernel && e.Kind != event.KindCopy && e.Kind != event.KindMemset && e.Kind != event.KindGraph {
		return
	}
	t := &d.Device
	if e.Span.Timing == event.Observed {
		t = &d.Observed
	}
	t.Spans++
	t.Nanoseconds += delay.Value
	t.Longest = max(t.Longest, delay.Value)
}

func (v *view) delayRemark() string {
	t, duration := v.Delays.Device, text.Duration
	// Only on AMD's queues is a start observed. Elsewhere it is taken to be as early as it can be.
	if v.hasQueues && v.Delays.Observed.Spans > t.Spans {
		t, duration = v.Delays.Observed, func(ns int64) string { return "~" + rounded(ns, 2) }
	}
	if t.Spans == 0 {
		return ""
	}
	return "From launch to start " + duration(t.Nanoseconds/int64(t.Spans)) + " on average, and at most " + duration(t.Longest) + "."
}
