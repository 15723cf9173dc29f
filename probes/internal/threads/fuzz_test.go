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
	f.Add(fuzzing.Words(64, map[int]uint64{0: unix.PERF_SAMPLE_REGS_ABI_64, 32: 16, 40: 0x1234, 56: 8}))
	f.Add(fuzzing.Words(64, map[int]uint64{32: 16, 56: 1 << 63}))
	f.Fuzz(func(t *testing.T, body []byte) {
		if m, ok := momentOf(perfring.Record{Type: unix.PERF_RECORD_SAMPLE, Body: body}); ok && !bytes.Contains(body, m.top) {
			t.Errorf("%x is not part of the sample", m.top)
		}
	})
}

func FuzzSystemCallLine(f *testing.F) {
	f.Add("202 0x7f00 0x80 0x0 0x0 0x0 0x0 0x7ffc0000 0x7f001234")
	f.Add("-1 0x7ffc0000 0x7f001234")
	f.Fuzz(func(_ *testing.T, line string) {
		status{call: line}.blockedAt()
		status{call: line}.syscall()
	})
}
