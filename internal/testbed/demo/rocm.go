//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

func traceROCmJob(gtrace, dir string) (err error) {
	if os.Geteuid() != 0 {
		return errors.New("the emulated /dev/kfd has to reach into gtrace, which runs as root: run sudo -E make demo-rocm")
	}
	fmt.Fprintln(os.Stderr, "Starting a HIP training job on two emulated GPUs; every fifth step meets a migration storm.")
	machine, err := rocm.NewMachine(rocm.MachineOptions{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, machine.Close()) }()
	job, err := rocm.Launch(rocm.Options{Workload: rocm.Storm, Steps: rocm.UntilStopped, ForceProfiling: true, Machine: machine})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, job.Close()) }()
	if err := job.Ready(); err != nil {
		return err
	}
	if err := job.Go(); err != nil {
		return err
	}
	if err := runTracer(machine.Gtrace(gtrace, "-p", strconv.Itoa(job.PID), "-d", "1s"), dir); err != nil {
		return err
	}
	if err := job.Stop(); err != nil {
		return err
	}
	return job.Quit()
}
