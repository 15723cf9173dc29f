//go:build linux

package rocm

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A GPU is one of the emulated ones, which resemble the MI210 (gfx90a).
type GPU struct {
	ID uint32 // KFD's

	domain, bus int
	ticksAtBoot uint64
}

// GPUs lists the GPUs in HIP's order. The test bed names a GPU by its index here.
var GPUs = []GPU{
	{ID: 0xb26e, domain: 0, bus: 0x03, ticksAtBoot: 7_000_000_000_000},
	{ID: 0x1f3a, domain: 1, bus: 0xc3, ticksAtBoot: 31_000_000_000},
}

const nsPerTick = 10

// PCI returns the address, such as "0000:03:00.0".
func (g GPU) PCI() string { return fmt.Sprintf("%04x:%02x:00.0", g.domain, g.bus) }

// Ticks returns what the GPU's 100 MHz clock reads at a time.
func (g GPU) Ticks(t BootTime) uint64 { return g.ticksAtBoot + uint64(t)/nsPerTick }

// describeGPUs returns the emulator's KFD_GPUS.
func describeGPUs() string {
	var parts []string
	for _, gpu := range GPUs {
		parts = append(parts, fmt.Sprint(gpu.ID, ":", gpu.ticksAtBoot))
	}
	return strings.Join(parts, ",")
}

// A BootTime is a reading of CLOCK_BOOTTIME, in nanoseconds.
type BootTime int64

// Now returns the present BootTime.
func Now() BootTime { return BootTime(readClock(unix.CLOCK_BOOTTIME)) }

// Unix returns the time in Unix nanoseconds, as gtrace gives it.
func (t BootTime) Unix() int64 { return int64(t) + unixTimeOfBoot() }

// unixTimeOfBoot takes the try that was least disturbed.
var unixTimeOfBoot = sync.OnceValue(func() (boot int64) {
	narrowest := BootTime(math.MaxInt64)
	for range 100 {
		before, wall, after := Now(), time.Now().UnixNano(), Now()
		if after-before < narrowest {
			narrowest, boot = after-before, wall-int64(before+after)/2
		}
	}
	return boot
})

func readClock(clock int32) int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(clock, &now) // it fails only for an unknown clock
	return now.Nano()
}
