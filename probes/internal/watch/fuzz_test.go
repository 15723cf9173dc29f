//go:build linux

package watch

import (
	"encoding/binary"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/probes/internal/perfring"
)

func FuzzSideBandRecord(f *testing.F) {
	fork, _ := binary.Append(nil, binary.NativeEndian, []uint32{7, 6, 7, 6, 0, 0, 1000, 0})
	if got, _ := changeOf(perfring.Record{Type: unix.PERF_RECORD_FORK, Body: fork}); got != (Change{Kind: Forked, PID: 7, Parent: 6, Time: 1000}) {
		f.Fatalf("a fork gives %+v", got)
	}
	f.Add(uint32(unix.PERF_RECORD_FORK), uint16(0), fork)
	f.Add(uint32(unix.PERF_RECORD_COMM), uint16(unix.PERF_RECORD_MISC_COMM_EXEC), fork[:8])
	f.Fuzz(func(t *testing.T, kind uint32, misc uint16, body []byte) {
		if change, ok := changeOf(perfring.Record{Type: kind, Misc: misc, Body: body}); ok && (change.PID == 0 || change.Parent == change.PID) {
			t.Errorf("got %+v", change)
		}
	})
}
