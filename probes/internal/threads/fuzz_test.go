//go:build linux

package threads

import "testing"

func FuzzSystemCallLine(f *testing.F) {
	f.Add("202 0x7f00 0x80 0x0 0x0 0x0 0x0 0x7ffc0000 0x7f001234")
	f.Add("-1 0x7ffc0000 0x7f001234")
	f.Fuzz(func(_ *testing.T, line string) {
		status{call: line}.blockedAt()
		status{call: line}.syscall()
	})
}
