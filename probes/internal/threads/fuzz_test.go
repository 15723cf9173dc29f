//go:build linux

package threads

import (
	"bytes"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/internal/testbed/fuzzing"
	"github.com/gtrace/gtrace/probes/internal/perfring"
)

func FuzzStackSample(f *testing.F) {
	parse := func(body []byte) (moment, bool) {
		return momentOf(perfring.Record{Type: unix.PERF_RECORD_SAMPLE, Body: body})
	}
	// Half of a copy of 16 bytes is filled.
	seed := fuzzing.Words(64, map[int]uint64{0: unix.PERF_SAMPLE_REGS_ABI_64, 32: 16, 40: 0x1234, 56: 8})
	if m, ok := parse(seed); !ok || !bytes.Equal(m.top, seed[40:48]) {
		f.Fatalf("a sound sample gives %x, %v", m.top, ok)
	}
	f.Add(seed)
	f.Add(fuzzing.Words(64, map[int]uint64{32: 16, 56: 1 << 63}))
	f.Fuzz(func(_ *testing.T, body []byte) { parse(body) })
}

func FuzzSystemCallLine(f *testing.F) {
	f.Add("202 0x7f00 0x80 0x0 0x0 0x0 0x0 0x7ffc0000 0x7f001234")
	f.Add("-1 0x7ffc0000 0x7f001234")
	f.Fuzz(func(_ *testing.T, line string) {
		status{call: line}.blockedAt()
		status{call: line}.syscall()
	})
}
