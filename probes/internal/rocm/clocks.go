//go:build linux

package rocm

import (
	"sync/atomic"
	"time"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/kfd"
)

const (
	// The readings start close together, so that a short trace has a rate too.
	firstInterval = 10 * time.Millisecond
	lastInterval  = time.Second
	// baseline makes the jitter of a reading a tenth of a part per million, and is short enough to
	// follow a crystal as it warms.
	baseline = 10 * time.Second
)

// clocks reads every GPU's clock from time to time.
type clocks struct {
	device *kfd.Device
	gpus   []gpuClock
	// latest holds the fields of a DefineGPU record for each GPU.
	latest     atomic.Pointer[[]record.Fields]
	stop, done chan struct{}
}

type gpuClock struct {
	kfd.GPU
	// next takes the place of earlier when it is old enough.
	earlier, next, last reading
}

type reading struct {
	ticks uint64
	time  int64
}

func startClocks(device *kfd.Device, gpus []kfd.GPU) *clocks {
	c := &clocks{device: device, stop: make(chan struct{}), done: make(chan struct{})}
	for _, gpu := range gpus {
		c.gpus = append(c.gpus, gpuClock{GPU: gpu})
	}
	c.read()
	time.Sleep(firstInterval)
	c.read()
	go c.run()
	return c
}

func (c *clocks) run() {
	defer close(c.done)
	for interval := firstInterval; ; interval = min(2*interval, lastInterval) {
		select {
		case <-c.stop:
			return
		case <-time.After(interval):
			c.read()
		}
	}
}

func (c *clocks) read() {
	var all []record.Fields
	for i := range c.gpus {
		gpu := &c.gpus[i]
		if ticks, at, err := c.device.Clock(gpu.ID); err == nil { // a GPU that is being reset has none
			gpu.add(reading{ticks, at})
		}
		all = append(all, gpu.fields())
	}
	c.latest.Store(&all)
}

func (g *gpuClock) add(r reading) {
	switch {
	case g.last.ticks == 0 || r.ticks < g.last.ticks: // a reset starts the clock again
		g.earlier, g.next = r, r
	case r.time-g.next.time > int64(baseline):
		g.earlier, g.next = g.next, r
	}
	g.last = r
}

func (g *gpuClock) fields() record.Fields {
	fields := record.Fields{record.GPUAddress: uint64(g.Address), record.GPUID: uint64(g.ID)}
	if g.last != g.earlier {
		fields[record.GPUTicks], fields[record.GPUTime] = g.last.ticks, uint64(g.last.time)
		fields[record.GPUEarlierTicks], fields[record.GPUEarlierTime] = g.earlier.ticks, uint64(g.earlier.time)
	}
	return fields
}

func (c *clocks) close() {
	close(c.stop)
	<-c.done
}
