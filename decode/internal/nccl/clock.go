package nccl

import (
	"math"

	"github.com/gtrace/gtrace/internal/event"
)

const (
	// slotBits makes each slot of a gpuClock cover 17 ms, and so all of them a second.
	slotBits = 24
	slots    = 64
	// driftDivisor allows the two clocks to differ by 200 parts in a million.
	driftDivisor = 5000
)

// A gpuClock maps a GPU's timer to the host's time. The host learns of a moment only after it, so every
// reading gives an upper limit, and the promptest of those nearby is close to the truth.
type gpuClock struct {
	promptest [slots]reading
}

type reading struct {
	timer uint64
	// toHost is at least what must be added to the timer.
	toHost int64
}

func (c *gpuClock) learn(timer uint64, seen int64) {
	r, slot := reading{timer, seen - int64(timer)}, &c.promptest[timer>>slotBits%slots]
	if slot.timer == 0 || slot.timer>>slotBits != timer>>slotBits || r.toHost < slot.toHost {
		*slot = r
	}
}

// toHost returns what to add to the timer at about this value, which must have been learned.
func (c *gpuClock) toHost(timer uint64) int64 {
	best := int64(math.MaxInt64)
	for _, r := range c.promptest {
		if distance := max(r.timer, timer) - min(r.timer, timer); r.timer != 0 && distance <= slots<<slotBits {
			best = min(best, r.toHost+int64(distance/driftDivisor))
		}
	}
	return best
}

// A clockKey is a CUDA device's number, or else a communicator.
type clockKey struct {
	device event.Optional[int]
	comm   commKey
}

func (r *run) clock() *gpuClock {
	var key clockKey
	if r.launch != nil {
		key.device = r.launch.comm.Device
	} else if len(r.tasks) > 0 && r.tasks[0].Comm.Hash.OK {
		key.device = r.plugin.tell(r.tasks[0].Comm).Device
	}
	if !key.device.OK {
		key.comm = r.comm()
	}
	c := r.plugin.clocks[key]
	if c == nil {
		c = new(gpuClock)
		r.plugin.clocks.Put(key, c)
	}
	return c
}

// place returns what to add to all of a run's timer values, so that it lies after its launch and within
// what is known of its kernel.
func (r *run) place(launched int64, kernel event.Span) (toHost int64) {
	clock := r.clock()
	earliest, latest := launched, int64(math.MaxInt64)
	for _, t := range r.tasks {
		for _, report := range t.reports {
			latest = min(latest, report.StartSeen-int64(report.Start-r.extent.start), report.StopSeen-int64(report.Stop-r.extent.start))
		}
	}
	if kernel.Timing == event.Device || kernel.Timing == event.Bound {
		earliest, latest = kernel.Start, min(latest, kernel.End()-int64(r.extent.stop-r.extent.start))
	}
	clock.learn(r.extent.start, latest)
	start := int64(r.extent.start) + clock.toHost(r.extent.start)
	// The clock may have improved since the kernel before this one was placed.
	if r.launch != nil {
		comm := r.launch.comm
		start = max(start, comm.placedUntil)
		defer func() { comm.placedUntil = int64(r.extent.stop) + toHost }()
	}
	return max(earliest, min(start, latest)) - int64(r.extent.start)
}
