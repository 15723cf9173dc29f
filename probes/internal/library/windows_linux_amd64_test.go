package library

import (
	"os"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/probes/internal/elffile"
	"github.com/gtrace/gtrace/probes/internal/nccl"
)

// The simulator has no symmetric memory, so no job shows this member.
func TestNCCLsSignOfSymmetricMemoryIsFound(t *testing.T) {
	for _, version := range []string{"2.27.3", "2.29.3", "2.32.3"} {
		file := must(os.Open(must(testbed.InstallNCCL(version)).Path))
		defer file.Close()
		if layout, _ := nccl.ReadStateLayout(must(elffile.New(file))); layout.Windows.Size == 0 {
			t.Errorf("NCCL %s has none", version)
		}
	}
}
