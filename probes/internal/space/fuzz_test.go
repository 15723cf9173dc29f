//go:build linux

package space

import (
	"strings"
	"testing"
)

// The kernel writes the list, but the job chooses the paths in it.
func FuzzMappings(f *testing.F) {
	f.Add("/lib/libnccl.so.2")
	f.Add("/memfd:a b\r\n1-2 r-xp 0 0:0 1 x (deleted)")
	f.Fuzz(func(t *testing.T, path string) {
		_, _ = parseMappings(1, path)
		line := "7f00-8f00 r-xp 8000000000001000 fd:01 42      /" + strings.ReplaceAll(path, "\n", `\012`) + "\n"
		all, err := parseMappings(1, line)
		if m, _ := all.code().At(0x7f01); err != nil || len(all) != 1 || m.OffsetOf(0x7f01) != 0x8000000000001001 || m.Key.Inode != 42 {
			t.Errorf("%q gives %+v, %v", line, all, err)
		}
	})
}
