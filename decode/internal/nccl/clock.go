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

func newReading(timer uint64, seen int64) reading { return reading{timer, seen - int64(timer)} }

func (c *gpuClock) learn(timer uint64, seen int64) {
	r, slot := newReading(timer, seen), &c.promptest[timer>>slotBits%slots]
	if slot.timer == 0 || slot.timer>>slotBits != timer>>slotBits || r.toHost < slot.toHost {
		*slot = r
	}
}

// toHost returns what to add to the timer at about this value, or the greatest number if it has no reading nearby.
func (c *gpuClock) toHost(timer uint64) int64 {
	best := int64(math.MaxInt64)
	for _, r := range c.promptest {
		if r.timer != 0 && r.distance(timer) <= slots<<slotBits {
			best = min(best, r.at(timer))
		}
	}
	return best
}

func (r reading) distance(timer uint64) uint64 { return max(r.timer, timer) - min(r.timer, timer) }

// at returns the limit that the reading sets at another value of the timer.
func (r reading) at(timer uint64) int64 { return r.toHost + int64(r.distance(timer)/driftDivisor) }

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

func (r *run) learn(report Report) {
	clock := r.clock()
	clock.learn(report.Start, report.StartSeen)
	clock.learn(report.Stop, report.StopSeen)
}

// latestStart returns the latest time at which the run can have started, which is also the best guess.
func (r *run) latestStart() int64 {
	start := r.extent.start
	toHost := r.clock().toHost(start)
	// The clock may have forgotten the run's own readings by now.
	for _, t := range r.tasks {
		for _, report := range t.reports {
			toHost = min(toHost, newReading(report.Start, report.StartSeen).at(start), newReading(report.Stop, report.StopSeen).at(start))
		}
	}
	return int64(start) + toHost
}

// place returns what to add to all of a run's timer values, so that it lies after its launch and within
// what is known of its kernel.
func (r *run) place(kernel event.Span) (toHost int64) {
	start, length, earliest := r.latestStart(), int64(r.extent.stop-r.extent.start), r.launched()
	// The clock may have improved since the kernel before this one was placed.
	if r.launch != nil {
		start = max(start, r.launch.comm.placedUntil)
	}
	if kernel.Timing == event.Device || kernel.Timing == event.Bound {
		start, earliest = min(start, kernel.End()-length), kernel.Start
	}
	start = max(start, earliest)
	if r.launch != nil {
		r.launch.comm.placedUntil = start + length
	}
	return start - int64(r.extent.start)
}
