//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/gtrace/gtrace/internal/testbed"
)

const driverName = "libcuda.so.1"

// A flood is a running testdata/soak/flood.c. It has a copy of the driver, which is a new file to gtrace,
// as the libraries of each container are.
type flood struct {
	*testbed.Process
	dir string
}

// A floodBuild is what floods are started from.
type floodBuild struct{ program, simulator string }

func buildFlood() (b floodBuild, err error) {
	source := testbed.Testdata("soak")
	digest, err := testbed.Digest(source)
	if err != nil {
		return b, err
	}
	if b.simulator, err = testbed.Simulator(); err != nil {
		return b, err
	}
	dir, err := testbed.Cached("flood", digest, func(dir string) error {
		if err := testbed.Need("gcc", "gcc"); err != nil {
			return err
		}
		return testbed.Run(exec.Command("gcc", "-O2", "-Wall", "-Werror", "-o", filepath.Join(dir, "flood"), filepath.Join(source, "flood.c"),
			"-L"+b.simulator, "-Wl,-rpath-link,"+b.simulator, "-l:"+driverName))
	})
	b.program = filepath.Join(dir, "flood")
	return b, err
}

func (b floodBuild) launch() (*flood, error) {
	driver, err := os.ReadFile(filepath.Join(b.simulator, driverName))
	if err != nil {
		return nil, err
	}
	f := new(flood)
	if f.dir, err = os.MkdirTemp("", "gtrace-flood-"); err != nil {
		return nil, err
	}
	if err = os.WriteFile(f.driver(), driver, 0o644); err == nil {
		f.Process, err = testbed.StartProcess([]string{b.program}, []string{"LD_LIBRARY_PATH=" + f.dir + ":" + b.simulator})
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(f.dir))
	}
	return f, nil
}

func (f *flood) driver() string { return filepath.Join(f.dir, driverName) }

func (f *flood) Ready() error {
	return f.Await(`"ready"`, patience, func(lines []string) bool { return slices.Contains(lines, "ready") })
}

// answer returns the result of some launches.
func (f *flood) answer(launches int64) (string, error) {
	before, _ := f.Output()
	if err := f.Send(fmt.Sprint(launches)); err != nil {
		return "", err
	}
	if err := f.Await("result", patience, func(lines []string) bool { return len(lines) > len(before) }); err != nil {
		return "", err
	}
	lines, _ := f.Output()
	return lines[len(before)], nil
}

func (f *flood) Close() error { return errors.Join(f.Kill(), os.RemoveAll(f.dir)) }

// briefLaunches are those of a flood that comes and goes.
const briefLaunches = 2000

func (f *flood) Go() error   { return f.Send(fmt.Sprint(briefLaunches)) }
func (f *flood) Done() error { return f.Send("0") }
func (f *flood) Quit() error { return f.AwaitExit(patience) }

func (f *flood) result() ([]string, error) {
	lines, _ := f.Output()
	return lines, nil
}
