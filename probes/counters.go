//go:build linux

package probes

import (
	"cmp"
	"context"
	"time"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/probes/internal/counters"
	"github.com/gtrace/gtrace/probes/internal/counters/source"
)

func (o Options) counterInterval() time.Duration {
	return cmp.Or(max(o.CounterInterval, 0), time.Second)
}

// A GPU is a physical one, with the fields of gtrace gpus --json.
type GPU = counter.GPU

// A Problem says why some counters cannot be read, and what would cure it.
type Problem = counter.Problem

// A Reading holds the samples and problems that one source gave at one time.
type Reading = counter.Reading

// Counters reads the machine's GPUs, with no BPF and no trace. It is not safe for concurrent use.
type Counters struct{ set *counters.Set }

// OpenCounters uses only the options Sysfs and CounterInterval. The caller must Close the Counters.
func OpenCounters(options Options) *Counters {
	return &Counters{counters.Open(source.Machine{Sysfs: options.sysfs(), Interval: options.counterInterval(), Asked: true})}
}

// Empty reports, without waiting for a driver, whether no GPU has been found.
func (c *Counters) Empty() bool { return c.set.Empty() }

// GPUs returns the physical GPUs with their virtual ones, and why anything is missing.
func (c *Counters) GPUs(ctx context.Context) ([]GPU, []Problem) {
	return c.set.GPUs(ctx)
}

// Poll reads the counters of all GPUs and processes at each interval, until ctx is done. Each source gives
// Readings of its own, one at a time.
func (c *Counters) Poll(ctx context.Context, deliver func(Reading)) { c.set.Poll(ctx, deliver) }

// Close stops the sources.
func (c *Counters) Close() { c.set.Close() }
