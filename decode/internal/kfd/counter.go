package kfd

import (
	"math"

	"github.com/gtrace/gtrace/internal/event"
)

type counterKey struct{ name, gpu string }

type counter struct {
	total   int64
	sampled int64
}

// countMigration adds a migration that has succeeded to the total of its GPU and direction.
func (d *Decoder) countMigration(end report, began int64) {
	if !end.Bytes.OK || end.GPU == (event.Agent{}) {
		return
	}
	key := counterKey{name: event.MigratedToGPU}
	if end.To == (event.Agent{}) {
		key.name = event.MigratedToHost
	}
	key.gpu, _ = d.identify(end.GPU)
	c := d.counters[key]
	if c == nil {
		c = &counter{sampled: -1}
		d.counters.Put(key, c)
		if began < end.at {
			d.sample(key, c, began)
		}
	}
	c.total += int64(min(end.Bytes.Value, uint64(math.MaxInt64-c.total)))
	d.sample(key, c, end.at)
}

// sample keeps a total's times rising. The driver reads the clock before it queues a line, so two
// workers' lines can arrive out of order.
func (d *Decoder) sample(key counterKey, c *counter, at int64) {
	c.sampled = max(at, c.sampled+1)
	e := d.process.NewFact(event.KindCounter, key.name, c.sampled)
	e.GPU, e.Value, e.Unit = key.gpu, float64(c.total), "bytes"
	d.process.Emit(e)
}
