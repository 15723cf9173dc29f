//go:build linux

package cpython

import (
	"sync"
	"time"
)

const (
	// sourceBudget is the most bytes that are kept about one process's code objects.
	sourceBudget = 8 << 20
	// A job can defeat any cache, so long line tables are read at a bounded rate too.
	tableBytesPerSecond = 4 << 20
	tableBurst          = 4 * time.Second
)

// A source is what a code object says about its text. It does not change once it is kept.
type source struct {
	identity       uint64
	function, file string
	lines          lines
}

func (s *source) size() int {
	const overhead = 128 // the struct, and its place in the map
	return overhead + len(s.function) + len(s.file) + cap(s.lines.runs)*runSize
}

// sources are those of a process, by the address of their code. They are safe for concurrent use.
type sources struct {
	mutex     sync.Mutex
	byAddress map[uint64]*source
	size      int
	// paidAt is when the rate will have covered the tables read so far.
	paidAt time.Time
}

func newSources() *sources { return &sources{byAddress: map[uint64]*source{}} }

func (c *sources) find(address uint64) *source {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.byAddress[address]
}

// keep makes room at random: a job is a loop, in which the oldest is the next to be needed.
func (c *sources) keep(address uint64, s *source) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.drop(address)
	for other := range c.byAddress {
		if c.size+s.size() <= sourceBudget {
			break
		}
		c.drop(other)
	}
	c.byAddress[address] = s
	c.size += s.size()
}

func (c *sources) drop(address uint64) {
	if s := c.byAddress[address]; s != nil {
		c.size -= s.size()
		delete(c.byAddress, address)
	}
}

// mayRead charges for a line table, unless that would exceed the rate.
func (c *sources) mayRead(size int, now time.Time) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	debt := max(0, c.paidAt.Sub(now)) + time.Duration(size)*time.Second/tableBytesPerSecond
	if debt > tableBurst {
		return false
	}
	c.paidAt = now.Add(debt)
	return true
}
