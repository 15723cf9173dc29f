//go:build linux

package rocm

import (
	"cmp"
	"fmt"
	"time"
)

// UntilStopped is a number of Steps that only Job.Stop ends.
const UntilStopped = -1

// Options describes a job. The zero value is Train on the default version.
type Options struct {
	ROCm     ROCm
	Workload Workload
	// Command replaces the test bed's job by a program, as from Build, and its arguments. The program
	// keeps to testdata/rocm/common/gate.h.
	Command []string

	Warmup     int           // steps before the gate; default 1
	Steps      int           // steps after it; default 3 for Train, 5 for Storm, and otherwise 1
	Launches   int           // per step and thread or queue; default 100,000 for Burst, and otherwise 500
	KernelTime time.Duration // of those and of graphs' kernels; default 1 ms for BusyQueues, and otherwise none

	// ForceProfiling sets GPU_FORCE_QUEUE_PROFILING, with which HIP gives each kernel a signal.
	// For HIP 5.2 it sets HIP_FORCE_QUEUE_PROFILING, the name that it had there.
	ForceProfiling bool
	// ReadIndexAtStart makes the firmware consume a packet when it starts, and not when it ends.
	ReadIndexAtStart bool
	NoTruth          bool // keep no log
	// Machine gets the SMI lines of the job's stalls, with the pid that the job itself sees.
	Machine *Machine

	Prefix  []string      // a command to start the job through; it must pass on stdin and stdout
	Env     []string      // further NAME=VALUE settings, which win over the test bed's
	Timeout time.Duration // for each wait; default two minutes
}

func (o Options) withDefaults() (_ Options, err error) {
	o.Workload = cmp.Or(o.Workload, Train)
	switch o.Workload {
	case Train:
		o.Steps = cmp.Or(o.Steps, 3)
	case Storm:
		o.Steps = cmp.Or(o.Steps, 5)
	case BusyQueues:
		o.KernelTime = cmp.Or(o.KernelTime, time.Millisecond)
	case Burst:
		o.Launches = cmp.Or(o.Launches, 100_000)
	}
	o.Warmup = cmp.Or(o.Warmup, 1)
	o.Steps = cmp.Or(o.Steps, 1)
	o.Launches = cmp.Or(o.Launches, 500)
	o.Timeout = cmp.Or(o.Timeout, 2*time.Minute)
	if o.ROCm.Version == "" {
		if o.ROCm, err = Install(DefaultVersion); err != nil {
			return o, err
		}
	}
	if len(o.Command) == 0 {
		program, err := o.ROCm.Build(o.Workload.program())
		o.Command = []string{program}
		return o, err
	}
	return o, nil
}

var emulator = Program{
	Name:    "libkfd-emulator.so",
	Sources: []string{"rocm/kfd/*.cc"},
	Flags:   []string{"-fvisibility=hidden", "-U_FORTIFY_SOURCE"},
	// It must not choose the job's libstdc++ for it.
	Link: []string{"-static-libstdc++", "-static-libgcc", "-Wl,--exclude-libs,ALL"},
}

// settings returns the variables that put a process on the emulator and tell it what to do.
func (o Options) settings(dir string) ([]string, error) {
	library, err := Build(emulator)
	if err != nil {
		return nil, err
	}
	sysfs, err := Sysfs()
	if err != nil {
		return nil, err
	}
	settings := []string{
		"LD_PRELOAD=" + library,
		"KFD_SYSFS=" + sysfs,
		"KFD_GPUS=" + describeGPUs(),
		"JOB_DIR=" + dir,
		fmt.Sprint("JOB_WORKLOAD=", o.Workload),
		fmt.Sprint("JOB_WARMUP=", o.Warmup),
		fmt.Sprint("JOB_STEPS=", o.Steps),
		fmt.Sprint("JOB_LAUNCHES=", o.Launches),
		fmt.Sprint("JOB_KERNEL_US=", o.KernelTime.Microseconds()),
	}
	for _, name := range o.Workload.modules() {
		path, err := Module(name)
		if err != nil {
			return nil, err
		}
		settings = append(settings, "JOB_MODULE_"+name+"="+path)
	}
	if o.Machine != nil {
		settings = append(settings, o.Machine.Variable())
	}
	if !o.NoTruth {
		settings = append(settings, "KFD_TRUTH="+truthPath(dir))
	}
	switch {
	case o.ForceProfiling && o.ROCm.AtLeast(6, 0):
		settings = append(settings, "GPU_FORCE_QUEUE_PROFILING=1")
	case o.ForceProfiling:
		settings = append(settings, "HIP_FORCE_QUEUE_PROFILING=1")
	}
	if o.ReadIndexAtStart {
		settings = append(settings, "KFD_READ_INDEX_AT_START=1")
	}
	return append(settings, o.Env...), nil
}
