//go:build linux

package hsaqueue

import (
	"math"
	"os"
	"testing"

	"github.com/gtrace/gtrace/internal/aql"
	"github.com/gtrace/gtrace/internal/testbed/fuzzing"
	"github.com/gtrace/gtrace/probes/internal/resident"
	"github.com/gtrace/gtrace/probes/internal/rocr"
)

func FuzzQueue(f *testing.F) {
	const doorbell, ring, end = 192, 256, 384
	own := fuzzing.NewMemory(f, 4096)
	memory, err := resident.Open(os.Getpid())
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(memory.Close)
	pending := func(image []byte) []string {
		if q := recognise(memory, own.Address, own.Fill(image)[:headSize]); q != nil && q.Look() {
			return q.Packets(nil)
		}
		return nil
	}
	seed := fuzzing.Words(end, map[int]uint64{
		0: 1 << (8 * rocr.QueueFeatures), rocr.QueueRing: fuzzing.Base + ring, rocr.QueueDoorbell: fuzzing.Base + doorbell,
		rocr.QueueSize: 2, rocr.QueueWriteIndex: 2, doorbell + rocr.SignalKind: math.MaxUint64, doorbell + rocr.SignalQueue: fuzzing.Base,
		ring: uint64(aql.Kernel), ring + aql.Size: uint64(aql.BarrierAnd),
	})
	if names := pending(seed); len(names) != 2 {
		f.Fatalf("the seed has the packets %q", names)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, image []byte) {
		if names := pending(image); len(names) > maxPackets {
			t.Errorf("%d packets", len(names))
		}
	})
}
