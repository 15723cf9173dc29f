//go:build linux

// Run starts a job on the emulated AMD GPUs, and can trace it.
//
//	go run ./internal/testbed/rocm/run [FLAG...] [GTRACE [ARGUMENT...]]
//
// Given a gtrace, it attaches that at the gate, runs the job's steps and stops the trace. Otherwise it
// prints the job's pid, and waits for Enter at each gate.
package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/rocm"
)

func main() {
	var options rocm.Options
	var machine rocm.MachineOptions
	version := flag.String("rocm", rocm.DefaultVersion, "the `version` of ROCm")
	keep := flag.Bool("keep", false, "keep the folder with the truth log")
	flag.StringVar((*string)(&options.Workload), "workload", string(rocm.Train), "what the job does")
	flag.IntVar(&options.Steps, "steps", 0, "steps after the gate")
	flag.IntVar(&options.Launches, "launches", 0, "launches per step")
	flag.DurationVar(&options.KernelTime, "kernel-time", 0, "how long each of those runs")
	flag.BoolVar(&options.ForceProfiling, "profiling", false, "set GPU_FORCE_QUEUE_PROFILING")
	flag.BoolVar(&options.ReadIndexAtStart, "read-index-at-start", false, "consume packets when they start")
	flag.BoolVar(&machine.FaultVMReads, "fault-vm-reads", false, "make gtrace's process_vm_readv fail")
	flag.Parse()
	var err error
	if options.ROCm, err = rocm.Install(*version); err == nil {
		err = run(options, machine, *keep)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "run:", err)
		os.Exit(1)
	}
}

func run(options rocm.Options, machineOptions rocm.MachineOptions, keep bool) (err error) {
	machine, err := rocm.NewMachine(machineOptions)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, machine.Close()) }()
	options.Machine = machine
	job, err := rocm.Launch(options)
	if err != nil {
		return err
	}
	end := job.Close
	if keep {
		end = job.Kill
	}
	defer func() { err = errors.Join(err, end()) }()
	if err := job.Ready(); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "The job is process %d. Its truth log is in %s.\n", job.PID, job.Dir)
	if flag.NArg() > 0 {
		err = trace(job, machine, flag.Arg(0), flag.Args()[1:])
	} else {
		err = runByHand(job, machine)
	}
	if err != nil {
		return err
	}
	truth, err := job.TruthAfterGate()
	fmt.Fprintf(os.Stderr, "After the gate: %d calls, %d packets (%d named kernels), %d SDMA copies.\n",
		len(truth.Calls), len(truth.Packets), len(truth.Kernels()), len(truth.Copies))
	return errors.Join(err, job.Quit())
}

func trace(job *rocm.Job, machine *rocm.Machine, gtrace string, arguments []string) error {
	command := machine.Gtrace(gtrace, append(arguments, "-p", strconv.Itoa(job.PID))...)
	command.Stdout = os.Stdout
	tracer, err := testbed.StartTracer(command)
	if err != nil {
		return err
	}
	if err := errors.Join(job.Run(), tracer.Stop()); err != nil {
		return err
	}
	fmt.Fprint(os.Stderr, tracer.Stderr())
	return nil
}

func runByHand(job *rocm.Job, machine *rocm.Machine) error {
	enter := bufio.NewScanner(os.Stdin)
	fmt.Fprintf(os.Stderr, "To trace it:\n\n    %s\n\nEnter opens the gate.\n", machine.Gtrace("./gtrace", "-p", strconv.Itoa(job.PID)))
	enter.Scan()
	if err := job.Run(); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "It is done. Enter ends it.")
	enter.Scan()
	return nil
}
