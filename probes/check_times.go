//go:build linux

package probes

import (
	"fmt"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/agent"
	"github.com/gtrace/gtrace/probes/internal/cuda"
	"github.com/gtrace/gtrace/probes/internal/nccl"
	"github.com/gtrace/gtrace/probes/internal/space"
	"github.com/gtrace/gtrace/probes/internal/survey"
)

const restartWithAgent = "start the job with the variables that gtrace agent install prints"

// gpuTimes says where the times of a process's work on an NVIDIA GPU would come from, and how to get more.
func gpuTimes(addresses *space.Space, targets []survey.Target) (lines []string) {
	if _, nvidia := survey.Find(targets, &cuda.Driver); !nvidia {
		return nil
	}
	var state agent.State
	var loaded bool
	var plugins []*survey.Plugin
	for _, target := range targets {
		if live := target.Agent(addresses); live != nil && state.Running == 0 {
			loaded, state = true, live.State()
		}
		if p := target.Plugin(addresses, targets); p != nil {
			plugins = append(plugins, p)
		}
	}
	switch {
	case state.Running != 0:
		lines = append(lines, "of kernels, copies and memsets: "+cuptiPart(state))
	case loaded:
		lines = append(lines, "of kernels, copies and memsets: none, since the agent is loaded but has not started. "+
			"Cure: trace with --inject, unless the job is yet to use CUDA.")
	default:
		lines = append(lines, "of kernels, copies and memsets: none, since the job has no agent. Cure: trace with --inject, or "+restartWithAgent+".")
	}
	if _, hasNCCL := survey.Find(targets, &nccl.Table); !hasNCCL {
		return lines
	}
	if state.Drifted > 0 {
		return append(lines, record.TimersOff.Message+". Cure: "+record.TimersOff.Cure+".")
	}
	if state.Communicators > 0 {
		return append(lines, "of NCCL's channels: from the agent, which is NCCL's profiler plugin")
	}
	if len(plugins) == 0 {
		return append(lines, "of NCCL's channels: none, since no communicator has a profiler plugin. Cure: "+restartWithAgent+", on NCCL 2.27 to 2.30.")
	}
	for _, p := range plugins {
		lines = append(lines, "of NCCL's channels: "+pluginPart(p))
	}
	return lines
}

// The agent tries CUPTI only when it is woken, so a failure is that of the last trace.
func cuptiPart(state agent.State) string {
	switch state.CUPTI {
	case record.CUPTIOn:
		return "from the agent, which is awake for another trace"
	case record.CUPTIMissing:
		return "none, since the agent found no libcupti. Cure: put it on the job's library path."
	case record.CUPTIVersion:
		return fmt.Sprintf("none, since the agent cannot read the records of CUPTI's API version %d. Cure: use a later gtrace.", state.CUPTIDetail)
	case record.CUPTIOtherClient:
		return "none while another profiler uses CUPTI. Cure: stop that one."
	case record.CUPTIFailed:
		return fmt.Sprintf("none, since CUPTI failed with error %d. Cure: use a libcupti that fits the driver.", state.CUPTIDetail)
	case record.CUPTINoDriver:
		return "from the agent, once the job has initialised CUDA"
	}
	return "from the agent, which is asleep and turns to CUPTI when a trace begins, if the job has a libcupti that no other profiler uses"
}

func pluginPart(p *survey.Plugin) string {
	note := p.Refusal
	switch {
	case note.Message != "":
	case !p.MayHaveTimes():
		note = p.Untimed()
	case p.ShowsMask():
		return fmt.Sprintf("from the profiler plugin %s, whose kernel events are on", p.Name)
	default:
		return fmt.Sprintf("from the profiler plugin %s if its kernel events are on, which a stripped NCCL does not show", p.Name)
	}
	return note.Message + ". Cure: " + note.Cure + "."
}
