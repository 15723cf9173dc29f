package pytorch

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
)

// Options describe a job. The zero value is two ranks of testdata/pytorch/train.py.
type Options struct {
	// Script is the path of what each rank runs. It marks the part to trace with "import gate" and
	// "with gate.traced():".
	Script    string
	Arguments []string
	Ranks     int // default 2, at most 8

	KernelTime     time.Duration // of every kernel but NCCL's; default 50 µs
	CollectiveTime time.Duration // once all ranks have arrived; default 1 ms

	Env     []string      // further NAME=VALUE settings, which win over the test bed's
	Timeout time.Duration // for each wait; default five minutes
}

// Script returns the path of one of the scripts in testdata/pytorch.
func Script(name string) string { return testbed.Testdata("pytorch", name) }

func (o Options) withDefaults() Options {
	o.Script = cmp.Or(o.Script, Script("train.py"))
	o.Ranks = cmp.Or(o.Ranks, 2)
	o.KernelTime = cmp.Or(o.KernelTime, 50*time.Microsecond)
	o.CollectiveTime = cmp.Or(o.CollectiveTime, time.Millisecond)
	o.Timeout = cmp.Or(o.Timeout, 5*time.Minute)
	return o
}

func (o Options) command(prefix, dir string) []string {
	return append([]string{
		filepath.Join(prefix, "bin", "python"), "-m", "torch.distributed.run",
		fmt.Sprint("--nproc-per-node=", o.Ranks),
		"--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", // any free port
		"--local-addr=127.0.0.1",
		"--log-dir=" + filepath.Join(dir, "torchrun"),
		o.Script,
	}, o.Arguments...)
}

func (o Options) environment(prefix, dir string) ([]string, error) {
	nccl, err := testbed.InstallNCCL(testbed.DefaultNCCL)
	if err != nil {
		return nil, err
	}
	simulated, err := testbed.Environment(nccl)
	if err != nil {
		return nil, err
	}
	libraries, err := buildLibraries(prefix)
	if err != nil {
		return nil, fmt.Errorf("build the libraries that PyTorch's jobs need: %w", err)
	}
	return slices.Concat(simulated, []string{
		"LD_PRELOAD=" + filepath.Join(libraries, loopbackLibrary),
		"JOB_CUBLAS=" + filepath.Join(libraries, cublasLibrary),
		"SIM_FRAMEWORK=1",
		"SIM_DIR=" + dir,
		fmt.Sprint("SIM_KERNEL_US=", o.KernelTime.Microseconds()),
		fmt.Sprint("SIM_COLLECTIVE_US=", o.CollectiveTime.Microseconds()),
		"PYTHONPATH=" + testbed.Testdata("pytorch", "site"),
		"PYTHONDONTWRITEBYTECODE=1", // into the checkout
		"PYTHONNOUSERSITE=1",
		"TMPDIR=" + dir,
		"XDG_CACHE_HOME=" + dir,
		"TORCH_FR_BUFFER_SIZE=20000", // the Flight Recorder is off without it
		"GLOO_SOCKET_IFNAME=lo",
		"OMP_NUM_THREADS=1",
	}, o.Env), nil
}
