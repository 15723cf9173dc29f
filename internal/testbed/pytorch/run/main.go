// Run starts a script under torchrun on the simulated driver, and can trace it.
//
//	go run ./internal/testbed/pytorch/run [FLAG...] [GTRACE [ARGUMENT...]]
//
// Given a gtrace, it attaches that to torchrun at the gate, runs the job's steps and stops the trace.
// Otherwise it prints torchrun's pid, and waits for Enter at each gate.
package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/pytorch"
)

func main() {
	var options pytorch.Options
	flag.StringVar(&options.Script, "script", "", "the `file` that each rank runs (default testdata/pytorch/train.py)")
	arguments := flag.String("args", "", "the script's arguments, separated by spaces")
	flag.IntVar(&options.Ranks, "ranks", 2, "the number of ranks")
	flag.DurationVar(&options.KernelTime, "kernel-time", 0, "how long each kernel runs")
	keep := flag.Bool("keep", false, "keep the folder with the truth logs and flight records")
	flag.Parse()
	options.Arguments = strings.Fields(*arguments)
	if err := run(options, *keep); err != nil {
		fmt.Fprintln(os.Stderr, "run:", err)
		os.Exit(1)
	}
}

func run(options pytorch.Options, keep bool) (err error) {
	job, err := pytorch.Launch(options)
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
	fmt.Fprintf(os.Stderr, "torchrun is process %d, and its ranks are %d. Their logs are in %s.\n", job.PID, job.RankPIDs, job.Dir)
	if flag.NArg() > 0 {
		err = trace(job, flag.Arg(0), flag.Args()[1:])
	} else {
		err = runByHand(job)
	}
	if err == nil {
		err = job.Quit()
	}
	if err == nil {
		fmt.Fprintln(os.Stderr, job.Output())
	}
	return err
}

func trace(job *pytorch.Job, gtrace string, arguments []string) error {
	command := exec.Command(gtrace, append(arguments, "-p", strconv.Itoa(job.PID))...)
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

func runByHand(job *pytorch.Job) error {
	enter := bufio.NewScanner(os.Stdin)
	fmt.Fprintln(os.Stderr, "Enter opens the gate.")
	enter.Scan()
	if err := job.Run(); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "It is done. Enter ends it.")
	enter.Scan()
	return nil
}
