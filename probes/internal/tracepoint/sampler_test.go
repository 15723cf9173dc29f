//go:build linux

package tracepoint

import (
	"bytes"
	"encoding/binary"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/probes/internal/perfring"
)

func FuzzTracepointSample(f *testing.F) {
	const id = 1234
	s := &sampler{points: map[uint16]*point{id: {}}}
	parse := func(body []byte) (sample, bool) {
		return s.parse(perfring.Record{Type: unix.PERF_RECORD_SAMPLE, Body: body})
	}
	seed, _ := binary.Append(nil, binary.NativeEndian, []uint32{7, 8, 1000, 0, 8, id, 8})
	if hit, ok := parse(seed); !ok || hit.pid != 7 || hit.tid != 8 || hit.time != 1000 || len(hit.raw) != 8 {
		f.Fatalf("a sound sample gives %+v, %v", hit, ok)
	}
	f.Add(seed)
	f.Add(seed[:len(seed)-1])
	f.Fuzz(func(t *testing.T, body []byte) {
		if hit, ok := parse(body); ok && !bytes.Contains(body, hit.raw) {
			t.Errorf("%x is not part of the sample", hit.raw)
		}
	})
}
