//go:build linux

// Demo starts a training job on simulated GPUs, and traces a second of it with gtrace.
package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

func main() {
	gtrace := flag.String("gtrace", "./gtrace", "the gtrace `program` to run")
	dir := flag.String("dir", "demo", "the `folder` for its output")
	amd := flag.Bool("rocm", false, "trace a job on AMD's libraries instead of NVIDIA's")
	keep := flag.Bool("keep", false, "only run NVIDIA's job, to practise on")
	flag.Parse()
	traceJob := func(gtrace, dir string) error { return runNCCLJob(gtrace, dir, false) }
	if *amd {
		traceJob = traceROCmJob
	}
	run := func() error { return demo(traceJob, *gtrace, *dir) }
	if *keep {
		run = func() error { return runNCCLJob(*gtrace, "", true) }
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func demo(traceJob func(gtrace, dir string) error, gtrace, dir string) error {
	program, err := findProgram(gtrace)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	earlier, err := traces(dir)
	if err != nil {
		return err
	}
	if err := traceJob(program, dir); err != nil {
		return err
	}
	all, err := traces(dir)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(all, func(path string) bool { return !slices.Contains(earlier, path) })
	if i < 0 {
		return fmt.Errorf("%s wrote no Perfetto trace in %s", gtrace, dir)
	}
	fmt.Printf("\nThe trace is %s. Open it in Perfetto, or read the findings:\n\n    %s open %[1]s\n    %[2]s report %[3]s.gtrace\n",
		all[i], gtrace, strings.TrimSuffix(all[i], ".pftrace"))
	return nil
}

// findProgram returns a path that still holds in another folder and under sudo.
func findProgram(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%w; build gtrace first, or name it with -gtrace", err)
	}
	return filepath.Abs(path)
}

func traces(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".pftrace" {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, err
}

func runTracer(tracer *exec.Cmd, dir string) error {
	tracer.Dir = dir
	tracer.Stdin, tracer.Stdout, tracer.Stderr = os.Stdin, os.Stdout, os.Stderr
	fmt.Fprintln(os.Stderr, "The job is under way. Running:", tracer)
	if err := tracer.Run(); err != nil {
		return fmt.Errorf("%s: %w", tracer, err)
	}
	return nil
}
