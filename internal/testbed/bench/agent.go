//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/gtrace/gtrace/decode"
	"github.com/gtrace/gtrace/internal/testbed"
)

// On the first the sleeping agent still watches some of NCCL's events. On the second it never asks for times.
var agentNCCLs = []string{testbed.DefaultNCCL, "2.32.3"}

// An installed agent, with the variables that give a job all of it or only its plugin for NCCL.
type installed struct {
	dir               string
	whole, pluginOnly []string
}

func (s suite) installAgent() installed {
	dir := must(os.MkdirTemp("", "gtrace-bench-"))
	variables := must(testbed.AgentVariables(s.gtrace, dir))
	withoutCUPTI := "LD_LIBRARY_PATH=" + testbed.WithoutCUPTI(must(testbed.Simulator()))
	return installed{dir: dir, whole: variables, pluginOnly: append(slices.Clone(variables), withoutCUPTI)}
}

// timed says which work has times from the GPU's clock. The kernels are those of testbed.KernelLoop.
type timed struct{ collectives, kernels bool }

// require fails unless a capture has device times for just that work, since an agent that had not woken
// would look cheap. Some may lack theirs: NCCL's proxy thread can fall behind kernels that take no time.
func (want timed) require(capture string) {
	file := must(os.Open(capture))
	defer file.Close()
	events := must(decode.NewReader(file))
	var got timed
	for {
		e, err := events.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		check(err)
		switch device := e.Span.Timing == decode.Device; {
		case e.Kind == decode.KindLost:
			panic("the trace lost events")
		case device && e.Kind == decode.KindCollective:
			got.collectives = true
		case device && e.Kind == decode.KindKernel && !strings.Contains(e.Name, "nccl"):
			got.kernels = true
		}
	}
	if got != want {
		panic(fmt.Errorf("the trace times %+v, and should time %+v", got, want))
	}
}
