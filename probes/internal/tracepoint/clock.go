//go:build linux

package tracepoint

import (
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/probes/internal/kernel"
)

// perfClock stamps the hits. perf refuses CLOCK_BOOTTIME for a tracepoint, which may fire in an NMI.
const perfClock = unix.CLOCK_MONOTONIC

// A clock turns the times of hits into those of records.
type clock struct {
	// asleep is how long the machine has been suspended. It is never too large, so that no hit
	// seems to lie in the future.
	asleep int64
	// inNamespace is what a time namespace adds to gtrace's perfClock, and not to that of the hits.
	inNamespace int64
}

func newClock() clock {
	c := clock{asleep: math.MinInt64 / 2}
	offsets, _ := os.ReadFile("/proc/self/timens_offsets") // absent without time namespaces
	if _, line, ok := strings.Cut(string(offsets), "monotonic"); ok {
		var seconds, nanoseconds int64
		_, _ = fmt.Sscan(line, &seconds, &nanoseconds) // the kernel writes two numbers
		c.inNamespace = seconds*int64(time.Second) + nanoseconds
	}
	return c
}

// now returns the time that a hit would get, having allowed for any suspend since the last call.
func (c *clock) now() int64 {
	// Following the jitter of the readings would bend the durations.
	const jitter = int64(time.Millisecond)
	var monotonic int64
	asleep := c.asleep
	for range 4 {
		boot, now := kernel.Now(), unix.Timespec{}
		_ = unix.ClockGettime(perfClock, &now) // every kernel has this clock
		monotonic = now.Nano() - c.inNamespace
		asleep = max(asleep, boot-monotonic)
	}
	if asleep-c.asleep > jitter {
		c.asleep = asleep
	}
	return monotonic + c.asleep
}
