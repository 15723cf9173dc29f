//go:build linux

// Package parallel runs a Python job with tensor and data parallel communicators on NVIDIA's libnccl
// and the simulated driver, and plants faults in it.
//
// A step takes some 25 ms, and has 25 launches: 16 kernels and 6 "tp" all-reduces on the compute
// stream, and 3 "dp" all-reduces on a side stream. With 4 ranks, the truth log calls the communicators
// tp0 (ranks 0 and 1), tp1 (2 and 3), dp0 (0 and 2) and dp1 (1 and 3).
package parallel

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/python"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

// A Sync is how a host waits for its GPU.
type Sync string

// The ways to wait.
const (
	EachStep Sync = "each-step" // at the end of a step, as loss.item() does
	MidStep  Sync = "mid-step"  // also after the forward pass, so that a blocked rank's later calls come late
	Ahead    Sync = "ahead"     // only for the step that ended StepsAhead steps, or 100 launches, earlier
)

// StepsAhead is how far the hosts lead their GPUs with Ahead.
const StepsAhead = 4

// Options describe a job. The zero value is a healthy one of 2 x 2 ranks, with a gate.
type Options struct {
	// Of these, Workload and what belongs to one, Late, Stuck, RankNCCL, LoadAfterGate and Seccomp do
	// not apply. Ranks is 4 by default. Steps is 20, and a job with a fault that hangs it runs until then.
	// CollectiveTime is that of a tp all-reduce, by default 0.5 ms; dp's take three times as long.
	testbed.Options

	TP     int          // ranks in a tensor parallel communicator; default 2. One of a single rank is not made.
	Sync   Sync         // default EachStep
	Fault  Fault        // default none
	RAS    bool         // NCCL's RAS, on loopback, without which its list of communicators is empty
	Ranges bool         // an NVTX range "step" around each step
	Python python.Build // default python.Default
	// Machine stands for AMD's driver, which Migration needs. gtrace must run on it.
	Machine *rocm.Machine
}

func (o Options) withDefaults() (_ Options, err error) {
	o.Ranks = cmp.Or(o.Ranks, 4)
	o.Warmup = cmp.Or(o.Warmup, 2)
	o.Steps = cmp.Or(o.Steps, 20)
	o.CollectiveTime = cmp.Or(o.CollectiveTime, 500*time.Microsecond)
	o.TP = cmp.Or(o.TP, 2)
	o.Sync = cmp.Or(o.Sync, EachStep)
	o.Fault = o.Fault.withDefaults(o.Warmup)
	if o.Fault.Kind.Hangs() {
		o.Steps = testbed.UntilStopped
	}
	switch {
	case o.Ranks%o.TP != 0:
		return o, fmt.Errorf("%d ranks do not divide into groups of %d", o.Ranks, o.TP)
	case o.Fault.Rank < 0 || o.Fault.Rank >= o.Ranks:
		return o, fmt.Errorf("the fault is on rank %d, in a job of %d", o.Fault.Rank, o.Ranks)
	case o.Fault.Kind == Migration && o.Machine == nil:
		return o, errors.New("migrations need a Machine to report them")
	case o.Python.Program == "":
		o.Python, err = python.Install(python.Default)
	}
	return o, err
}

// forLauncher returns the options that make the test bed's launcher run this job.
func (o Options) forLauncher() (testbed.Options, error) {
	plan, err := json.Marshal(map[string]any{
		"ranks": o.Ranks, "tp": o.TP, "sync": o.Sync, "steps_ahead": StepsAhead, "ranges": o.Ranges,
		"collective_us": o.CollectiveTime.Microseconds(),
		"fault": map[string]any{
			"kind": o.Fault.Kind, "rank": o.Fault.Rank, "comm": o.Fault.Comm,
			"step": o.Fault.Step, "every": o.Fault.Every, "delay_us": o.Fault.Delay.Microseconds(),
		},
	})
	env := []string{"JOB_PLAN=" + string(plan), "PYTHONPATH=" + testbed.Testdata("python"),
		"PYTHONDONTWRITEBYTECODE=1", "PYTHONNOUSERSITE=1"}
	if o.RAS {
		env = append(env, "NCCL_RAS_ENABLE=1", "NCCL_RAS_ADDR=127.0.0.1:0")
	}
	if o.Machine != nil {
		version, installErr := rocm.Install(rocm.DefaultVersion)
		err = errors.Join(err, installErr)
		env = append(env, o.Machine.Variable(), "JOB_ROCR="+version.HSA, fmt.Sprint("JOB_KFD_GPU=", rocm.GPUs[0].ID),
			fmt.Sprint("JOB_MIGRATION_US=", o.Fault.Delay.Microseconds()))
	}
	launched := o.Options
	launched.Interpreter, launched.Script = o.Python.Program, testbed.Testdata("parallel", "train.py")
	launched.OutliveRanks = o.Fault.Kind == Dies
	launched.Env = slices.Concat(env, o.Python.Env, o.Env)
	return launched, err
}
