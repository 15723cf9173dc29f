//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

func TestKernelsAreSeenBehindAToolThatHooksROCr(t *testing.T) {
	source, err := filepath.Abs("testdata/hooking_tool.cc")
	must(t, err)
	tool, err := rocm.Build(rocm.Program{Name: "libhooking-tool.so", Sources: []string{source}})
	must(t, err)
	log := filepath.Join(t.TempDir(), "hooked")
	r := traceROCm(t, rocm.Options{Env: []string{"HSA_TOOLS_LIB=" + tool, "HOOKING_TOOL_LOG=" + log}})
	if _, err := os.Stat(log); err != nil {
		t.Fatalf("the tool made no queue: %v", err)
	}
	checkPacketSpans(t, r.packets(t))
}
