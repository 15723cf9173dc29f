//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
)

// runNCCLJob traces the job, or with keep, leaves it running for the user.
func runNCCLJob(gtrace, dir string, keep bool) (err error) {
	fmt.Fprintln(os.Stderr, "Starting 4 ranks of a training job on simulated GPUs; rank 2 is slow.")
	job, err := testbed.Launch(testbed.Options{
		Ranks:  4,
		NoGate: true,
		Warmup: 20,
		Steps:  testbed.UntilStopped,
		Late:   map[int]time.Duration{2: 15 * time.Millisecond},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, job.Close()) }()
	if err := job.Ready(); err != nil {
		return err
	}

	if keep {
		fmt.Printf("The job is pid %d. Try sudo %s top -p %[1]d in another terminal, and press Enter here to end it.\n", job.PID, gtrace)
		_, _ = fmt.Scanln() // any answer ends it
		return nil
	}
	command := []string{gtrace, "-p", strconv.Itoa(job.PID), "-d", "1s"}
	if os.Geteuid() != 0 {
		command = slices.Insert(command, 0, "sudo")
	}
	if err := runTracer(exec.Command(command[0], command[1:]...), dir); err != nil {
		return err
	}
	if err := job.Stop(); err != nil {
		return err
	}
	return job.Quit()
}
