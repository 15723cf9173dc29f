//go:build linux

package tracker

import (
	"math"
	"time"

	"github.com/gtrace/gtrace/probes/internal/kernel"
)

// meterInterval is the time over which the overhead is averaged.
const meterInterval = 2 * time.Second

// A meter is what an image's probes had cost at a time.
type meter struct{ at, cost time.Duration }

// Overhead returns the largest share of a process's time that its probes took lately, if that is known.
func (t *Tracker) Overhead() (share float64, known bool) {
	return math.Float64frombits(t.overhead.Load()), t.metered.Load()
}

// readMeters returns how soon it is to be called again.
func (t *Tracker) readMeters() time.Duration {
	now := time.Duration(kernel.Now())
	if now < t.metersDue {
		return t.metersDue - now + time.Millisecond
	}
	worst := 0.0
	for _, m := range t.members {
		if m.image == nil {
			continue
		}
		costs, err := t.programs.Costs(m.image.Process)
		read := meter{at: now}
		for _, cost := range costs {
			read.cost += cost
		}
		// A process that has only just come is read next time.
		if before := m.image.meter; err == nil && now-before.at > meterInterval/2 {
			worst, m.image.meter = max(worst, float64(read.cost-before.cost)/float64(now-before.at)), read
		}
	}
	t.overhead.Store(math.Float64bits(worst))
	t.metered.Store(t.metersDue != 0 && t.programs.Calibrated())
	t.metersDue = now + meterInterval
	return meterInterval
}
