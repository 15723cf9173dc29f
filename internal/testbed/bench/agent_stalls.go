//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
)

const stallTries = 5

// wakeStall finds the longest call after a wake. In the first, NCCL connects to its own proxy thread.
func (s suite) wakeStall() {
	agent := s.installAgent()
	defer os.RemoveAll(agent.dir)
	for _, version := range []string{"2.27.3", testbed.DefaultNCCL} {
		nccl := must(testbed.InstallNCCL(version))
		var first, second []float64
		for range stallTries {
			func() {
				bench := must(testbed.StartAllReduceBench(nccl, agent.pluginOnly...))
				defer bench.Close()
				first, second = append(first, s.longestTracedCall(bench)), append(second, s.longestTracedCall(bench))
			}()
		}
		s.figure("longest call after the first wake in NCCL "+version, "%s; after the second, %s", spread(first), spread(second))
	}
}

func (s suite) longestTracedCall(bench *testbed.Bench) float64 {
	tracer := s.trace(bench.PID)
	defer tracer.remove()
	longest := must(bench.Run(testbed.StallLoop, 256)).NsPerCall
	check(tracer.Stop())
	timed{collectives: true}.require(tracer.capture())
	return longest
}

func spread(nanoseconds []float64) string {
	return fmt.Sprintf("%.1f ms (worst of %d: %.1f)", median(nanoseconds)/1e6, len(nanoseconds), slices.Max(nanoseconds)/1e6)
}

// inject measures from outside gtrace how long --inject -p holds a thread, and how long a call of a
// busy job takes meanwhile. A plain attach is the control, since placing probes also delays a job.
func (s suite) inject() {
	nccl := must(testbed.InstallNCCL(testbed.DefaultNCCL))
	var held, injecting, attaching []float64
	for range stallTries {
		func() {
			idle, busy := must(testbed.StartAllReduceBench(nccl)), must(testbed.StartAllReduceBench(nccl))
			defer idle.Close()
			defer busy.Close()
			held = append(held, s.whileAttaching(idle, longestSeizure(idle.PID), "--inject"))
			call := func() float64 { return must(busy.RunFor(testbed.StallLoop, 20*time.Millisecond)).NsPerCall }
			attaching = append(attaching, s.whileAttaching(busy, call))
			injecting = append(injecting, s.whileAttaching(busy, call, "--inject"))
		}()
	}
	s.figure("--inject -p holds one thread for", "%s", spread(held))
	s.figure("  a busy job's longest call meanwhile", "%s; in a plain attach, %s", spread(injecting), spread(attaching))
}

// whileAttaching measures over and over until gtrace has begun to trace, and returns the greatest result.
func (s suite) whileAttaching(bench *testbed.Bench, measure func() float64, flags ...string) float64 {
	attached, result := make(chan struct{}), make(chan float64)
	go func() {
		for greatest := 0.0; ; greatest = max(greatest, measure()) {
			select {
			case <-attached:
				result <- greatest
				return
			default:
			}
		}
	}()
	tracer := s.trace(bench.PID, flags...)
	defer tracer.remove()
	close(attached)
	greatest := <-result
	check(tracer.Stop())
	if len(flags) > 0 && !strings.Contains(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/maps", bench.PID)))), "libgtrace-agent") {
		panic(fmt.Errorf("the agent was not loaded:\n%s", tracer.Stderr()))
	}
	return greatest
}

// longestSeizure returns a measurement of how long one of a process's present threads has been under
// ptrace. It is as fine as a look at all of them, about 0.1 ms.
func longestSeizure(pid int) func() float64 {
	threads := must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid)))
	lastFree := make([]time.Time, len(threads))
	return func() (longest float64) {
		for i, thread := range threads {
			status, err := os.ReadFile(thread)
			if err != nil || lastFree[i].IsZero() || bytes.Contains(status, []byte("\nTracerPid:\t0\n")) {
				lastFree[i] = time.Now()
			} else {
				longest = max(longest, float64(time.Since(lastFree[i])))
			}
		}
		return longest
	}
}
