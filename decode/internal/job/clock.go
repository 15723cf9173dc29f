package job

import (
	"math"
	"time"

	"github.com/gtrace/gtrace/internal/record"
)

// A Clock turns a GPU's ticks into the time of the records. It draws a line through two moments at
// which both are known, since no interface gives the rate.
type Clock struct {
	earlier, latest moment
	// fromDriver says that the moments were read from KFD, which no other source improves on.
	fromDriver bool
	// next takes the place of earlier, so that the line follows a clock that drifts.
	next moment
}

type moment struct {
	ticks uint64
	time  int64
}

func (c *Clock) define(r record.Record) {
	if ticks, ok := r.Get(record.GPUEarlierTicks); ok {
		c.earlier = moment{ticks, int64(r.OrZero(record.GPUEarlierTime))}
		c.latest = moment{r.OrZero(record.GPUTicks), int64(r.OrZero(record.GPUTime))}
		c.fromDriver = true
	}
}

// Learn takes a pair that ROCr has worked out for the job.
func (c *Clock) Learn(ticks uint64, at int64) {
	const baseline = 10 * time.Second
	if c.fromDriver || ticks <= c.latest.ticks {
		return
	}
	c.latest = moment{ticks, at}
	if c.earlier.ticks == 0 {
		c.earlier, c.next = c.latest, c.latest
	} else if at-c.next.time > int64(baseline) {
		c.earlier, c.next = c.next, c.latest
	}
}

// Known reports whether ticks can be converted.
func (c *Clock) Known() bool {
	return c.latest.ticks > c.earlier.ticks && c.latest.time > c.earlier.time
}

// Time returns when the GPU's clock showed these ticks. The Clock must be Known.
func (c *Clock) Time(ticks uint64) int64 {
	const far = 1 << 60
	perTick := float64(c.latest.time-c.earlier.time) / float64(c.latest.ticks-c.earlier.ticks)
	return c.latest.time + int64(min(max(math.Round(float64(int64(ticks-c.latest.ticks))*perTick), -far), far))
}
