//go:build linux

package gputest

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/pytorch"
)

// The script is run as on a GPU, but for its tolerance: simulated times are sleeps, and vary between runs.
func TestScriptPassesOnPyTorchOverTheSimulator(t *testing.T) {
	if os.Getenv("GTRACE_TEST_PYTORCH") == "" {
		t.Skip("it needs PyTorch; run make test-pytorch")
	}
	testbed.RequireRoot(t)
	python, env, err := pytorch.Interpreter(pytorch.Options{}, t.TempDir())
	must(t, err)
	out := t.TempDir()
	script, err := testbed.StartProcess(append([]string{
		python, testbed.Testdata("gpu", "main.py"), "--gtrace", gtrace(t), "--out", out,
		"--gpus", "1", "--tolerance", "1000", "--wait", "120",
		"--skip", "average", // with one rank, NCCL launches it in a way that the simulator lacks
	}, strings.Fields(os.Getenv("GPUFLAGS"))...), env)
	must(t, err)
	defer func() { must(t, script.Kill()) }()
	err = script.AwaitExit(15 * time.Minute)
	lines, _ := script.Output()
	t.Log(strings.Join(lines, "\n"))
	must(t, err)
	if found := recheckAll(t, out); found != 1 {
		t.Errorf("the script kept %d fixtures, want 1", found)
	}
}
