//go:build linux

package e2e

import (
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/pytorch"
)

// torchrun and the data workers load the same libraries, and the workers have copies of the communicators.
func TestHangNamesTheStuckRankOfPyTorch(t *testing.T) {
	t.Parallel()
	testbed.RequireRoot(t)
	job := pytorch.Start(t, pytorch.Options{Script: pytorch.Script("stuck.py")})
	must(t, job.Go())
	var r hangReport
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		if r = hangOf(t, job.PID, "-d", "1"); len(r.Findings) > 0 && r.Stacks[0].Waiting && r.Stacks[1].Doing == "in read under stuck.py:15" {
			break
		}
	}
	wantPhrases(t, r.only(t, "hang", "never_arrived", []int{1}, []int{0}).Message, "1 of 2 ranks issued", "is in read under stuck.py:15")
	if r.Processes != 2 || !r.Stacks[0].Waiting {
		t.Error(r.printed)
	}
}
