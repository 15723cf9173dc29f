//go:build linux

package watch

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/probes/internal/perfring"
)

const (
	// ringPages holds a few hundred changes. A ring that overflows costs only a fresh look at /proc.
	ringPages     = 8
	largestRecord = unix.PathMax + 128
)

func openRings() ([]*perfring.Ring, error) {
	return perfring.OpenAll(unix.PerfEventAttr{
		Sample_type: unix.PERF_SAMPLE_TIME, Clockid: unix.CLOCK_BOOTTIME, Wakeup: 1,
		Bits: unix.PerfBitMmap | unix.PerfBitComm | unix.PerfBitCommExec | unix.PerfBitTask |
			unix.PerfBitSampleIDAll | unix.PerfBitWatermark,
	}, ringPages)
}

func drain(ring *perfring.Ring, changes []Change) []Change {
	var latest int64
	full := ring.Drain(largestRecord, func(r perfring.Record) {
		change, matters := changeOf(r)
		if latest = max(latest, change.Time); matters {
			changes = append(changes, change)
		}
	})
	if full {
		changes = append(changes, Change{Kind: Overflowed, Time: latest})
	}
	return changes
}

// changeOf gives the time of a record that does not matter, too.
func changeOf(r perfring.Record) (change Change, matters bool) {
	// Every record starts with a pid and ends with its time. A fork or an exit goes on with the parent and the thread.
	const leastSize = 16
	if len(r.Body) < leastSize {
		return change, false
	}
	id := func(n int) int { return int(binary.NativeEndian.Uint32(r.Body[4*n:])) }
	change = Change{PID: id(0), Time: int64(binary.NativeEndian.Uint64(r.Body[len(r.Body)-8:]))}
	switch {
	case change.PID == 0: // outside gtrace's pid namespace
		return change, false
	case r.Type == unix.PERF_RECORD_FORK && id(1) != change.PID:
		change.Kind, change.Parent = Forked, id(1)
	case r.Type == unix.PERF_RECORD_COMM && r.Misc&unix.PERF_RECORD_MISC_COMM_EXEC != 0:
		change.Kind = Execed
	case r.Type == unix.PERF_RECORD_EXIT && id(2) == change.PID:
		change.Kind = MainThreadEnded
	case r.Type == unix.PERF_RECORD_MMAP:
		change.Kind = MappedCode
	default:
		return change, false
	}
	return change, true
}
