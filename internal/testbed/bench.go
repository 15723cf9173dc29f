package testbed

import (
	"errors"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// A Loop is a call that a Bench can make over and over.
type Loop string

// The loops.
const (
	// EmptyLoop calls EmptySymbol. Every Bench has it.
	EmptyLoop Loop = "empty"
	// LaunchLoop calls cuLaunchKernel. It is timed by the wall clock.
	LaunchLoop Loop = "launch"
	// AllReduceLoop calls ncclAllReduce. It is timed by the calling thread's CPU clock, without the
	// stream synchronisation after every 32 calls.
	AllReduceLoop Loop = "allreduce"
	// KernelLoop calls cuLaunchKernel on the simulator, and is timed in the same way.
	KernelLoop Loop = "kernel"
	// StepLoop makes steps of 5 ms, in which the host works between 25 kernels and an all-reduce. It is timed by
	// the wall clock, without the synchronisation.
	StepLoop Loop = "step"
	// StallLoop calls ncclAllReduce. Its NsPerCall is that of its longest call, by the wall clock.
	StallLoop Loop = "stall"
)

// EmptySymbol is a function in Bench.Program that does nothing, and starts with a push.
const EmptySymbol = "bench_empty"

const benchTimeout = 5 * time.Minute

// A Bench is a process that times loops on one thread, so that the same one can be measured with
// and without a tracer. It makes no call between loops.
type Bench struct {
	PID     int
	Program string

	process *Process
}

// Timing is the result of one loop.
type Timing struct {
	Calls     int64
	NsPerCall float64
}

// StartLaunchBench starts a Bench for LaunchLoop in the libcuda at path; see RealDriver.
func StartLaunchBench(libcuda string) (*Bench, error) { return startBench(nil, libcuda) }

// StartAllReduceBench starts a Bench for AllReduceLoop, KernelLoop, StepLoop and StallLoop on the simulator, with
// kernels that take no time. It has one idle child, which is the other rank. The NAME=VALUE variables
// win over the test bed's.
func StartAllReduceBench(nccl NCCL, variables ...string) (*Bench, error) {
	simulator, err := Simulator()
	if err != nil {
		return nil, err
	}
	var env settings
	env.set("LD_LIBRARY_PATH", simulator)
	if err := env.useNCCL(nccl); err != nil {
		return nil, err
	}
	return startBench(append(env, variables...))
}

// IdlePlugin returns the path of a profiler plugin, for NCCL 2.28 and later, that turns kernel timing
// on and does nothing else.
func IdlePlugin() (string, error) {
	const name = "libidle-plugin.so"
	sources := Testdata("jobs", "bench")
	digest, err := Digest(sources)
	if err != nil {
		return "", err
	}
	dir, err := Cached("idle-plugin", digest, func(dir string) error {
		if err := Need("gcc", "gcc"); err != nil {
			return err
		}
		return Run(exec.Command("gcc", "-O2", "-Wall", "-Werror", "-shared", "-fPIC", "-o", filepath.Join(dir, name),
			filepath.Join(sources, "idle_plugin.c")))
	})
	return filepath.Join(dir, name), err
}

func startBench(env settings, arguments ...string) (*Bench, error) {
	simulator, err := Simulator()
	if err != nil {
		return nil, err
	}
	return StartBench(append([]string{filepath.Join(simulator, "bench")}, arguments...), append(inheritedSettings(), env...))
}

// StartBench starts a program that answers as testdata/jobs/bench does.
func StartBench(command, env []string) (*Bench, error) {
	started, err := StartProcess(command, env)
	if err != nil {
		return nil, err
	}
	err = started.Await(`"ready"`, benchTimeout, func(lines []string) bool { return slices.Contains(lines, "ready") })
	if err != nil {
		return nil, errors.Join(err, started.Kill())
	}
	return &Bench{PID: started.PID(), Program: command[0], process: started}, nil
}

// Run makes the given number of calls.
func (b *Bench) Run(loop Loop, calls int64) (Timing, error) { return b.run(loop, calls, math.MaxInt64) }

// RunFor makes as many calls as fit in the given time.
func (b *Bench) RunFor(loop Loop, duration time.Duration) (Timing, error) {
	return b.run(loop, math.MaxInt64, duration)
}

func (b *Bench) run(loop Loop, calls int64, duration time.Duration) (Timing, error) {
	if calls < 1 {
		return Timing{}, fmt.Errorf("cannot time %d calls", calls)
	}
	earlier, _ := b.process.Output()
	if err := b.process.Send(fmt.Sprintf("%s %d %d", loop, calls, duration.Nanoseconds())); err != nil {
		return Timing{}, err
	}
	var timing Timing
	err := b.process.Await("timing", benchTimeout, func(lines []string) bool {
		return slices.ContainsFunc(lines[len(earlier):], func(line string) bool {
			_, err := fmt.Sscanf(line, "%d %g", &timing.Calls, &timing.NsPerCall)
			return err == nil
		})
	})
	return timing, err
}

// Close ends the process.
func (b *Bench) Close() error { return b.process.Kill() }
