//go:build linux

package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/gtrace/gtrace/internal/capture"
	"github.com/gtrace/gtrace/internal/testbed"
	"github.com/gtrace/gtrace/internal/testbed/python"
)

const stackDepth = 30

// From 3.12 on, a call from C puts a frame of the interpreter's own on the C stack.
const plainCalls, callsFromC = false, true

func (s suite) stacks() {
	for _, version := range []string{"3.9", "3.10", "3.11", "3.12", "3.13", "3.14"} {
		s.launchWithStack(must(python.Install(version)), plainCalls)
	}
	build := must(python.Install(python.Default))
	s.launchWithStack(build, callsFromC)
	s.storage(build)
}

func (s suite) launchWithStack(build python.Build, fromC bool) {
	const calls = 2000
	bench := must(python.StartLaunchBench(build, must(testbed.RealDriver()), stackDepth, fromC))
	defer bench.Close()
	untraced := fastest(bench, testbed.LaunchLoop, calls, rounds)
	tracer := s.trace(bench.PID)
	defer tracer.remove()
	c := compare(bench, testbed.LaunchLoop, calls, untraced)
	check(tracer.Stop())
	s.requireStacks(tracer.capture(), calls*rounds, stackDepth)

	name := fmt.Sprintf("added to cuLaunchKernel under %d frames of Python %s", stackDepth, build.Name)
	if fromC {
		name += ", each called from C"
	}
	s.figure(name, "%.0f ns", c.added)
	limit := 4.0
	if build.Minor < 11 {
		limit = 6
	}
	s.overFloor(c, limit)
}

// requireStacks makes sure that what was timed is a tracer that took every stack whole.
func (s suite) requireStacks(path string, calls, depth int) {
	export := exec.Command(s.gtrace, "export", path, "-o", "jsonl=-")
	events := json.NewDecoder(bufio.NewReader(must(export.StdoutPipe())))
	check(export.Start())
	whole := 0
	for events.More() {
		var event struct {
			Kind  string
			Stack []json.RawMessage
		}
		if check(events.Decode(&event)); event.Kind == "kernel" && len(event.Stack) == depth {
			whole++
		}
	}
	if check(export.Wait()); whole != calls {
		panic(fmt.Errorf("%d of %d launches have a stack of %d frames", whole, calls, depth))
	}
}

// storage compares captures of the same launches under stacks of several depths.
func (s suite) storage(build python.Build) {
	for _, depth := range []int{2, stackDepth, 120} {
		packed, unpacked := s.bytesPerLaunch(build, depth)
		s.figure(fmt.Sprintf("bytes of a launch in a capture, under %d frames", depth), "%.1f; %.1f before compression", packed, unpacked)
	}
}

func (s suite) bytesPerLaunch(build python.Build, depth int) (packed, unpacked float64) {
	const calls, batches = 5000, 4
	bench := must(python.StartLaunchBench(build, must(testbed.RealDriver()), depth, plainCalls))
	defer bench.Close()
	tracer := s.trace(bench.PID)
	defer tracer.remove()
	fastest(bench, testbed.LaunchLoop, calls, batches)
	check(tracer.Stop())
	s.requireStacks(tracer.capture(), calls*batches, depth)

	file := must(os.Open(tracer.capture()))
	defer file.Close()
	for reader := must(capture.NewReader(file)); ; {
		records, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return float64(must(file.Stat()).Size()) / (calls * batches), unpacked / (calls * batches)
		}
		check(err)
		unpacked += float64(len(records))
	}
}
