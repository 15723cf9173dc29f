//go:build linux

// Package kernel asks the running kernel about itself.
package kernel

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Now returns CLOCK_BOOTTIME in nanoseconds, the clock of every record.
func Now() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // every kernel with BPF has this clock
	return now.Nano() - namespaceOffset()
}

// ClockPair returns Now and the Unix time of the same moment. Of several tries it takes the one
// that was least delayed between its readings.
func ClockPair() (boot, unixTime int64) {
	best := int64(time.Hour)
	for range 4 {
		before, wall, after := Now(), time.Now().UnixNano(), Now()
		if after-before < best {
			best, boot, unixTime = after-before, before+(after-before)/2, wall
		}
	}
	return boot, unixTime
}

// namespaceOffset is what a time namespace adds to gtrace's clock, and not to that of BPF.
var namespaceOffset = sync.OnceValue(func() int64 {
	offsets, _ := os.ReadFile("/proc/self/timens_offsets") // absent without time namespaces
	for line := range strings.Lines(string(offsets)) {
		var seconds, nanoseconds int64
		if _, err := fmt.Sscanf(line, "boottime %d %d", &seconds, &nanoseconds); err == nil {
			return seconds*int64(time.Second) + nanoseconds
		}
	}
	return 0
})
