package summary

import (
	"maps"
	"slices"
	"strings"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/text"
)

// maxIncidentGPUs is the most GPUs that a finding lists.
const maxIncidentGPUs = 64

// incidentWords lists the driver's events that are a finding, of the same name, however seldom they come.
var incidentWords = map[string]struct{ noun, effect, cure string }{
	event.VMFault: {"VM fault", "GPU code used an address that is not mapped",
		"look at the last kernels before it; the kernel's log (dmesg) has the address"},
	event.Reset:           {"reset", "the work that was running is lost", "the kernel's log (dmesg) says why"},
	event.ThermalThrottle: {"throttling event", "kernels may have run slower", "check the GPU's cooling and power limit"},
}

type incident struct {
	count     uint64
	gpus      map[string]bool
	processes map[*process]bool
}

type incidents map[string]*incident

func (all incidents) add(e *event.Event, p *process) {
	if _, ok := incidentWords[e.Name]; !ok {
		return
	}
	in := all[e.Name]
	if in == nil {
		in = &incident{gpus: map[string]bool{}, processes: map[*process]bool{}}
		all[e.Name] = in
	}
	in.count++
	if e.GPU != "" && len(in.gpus) < maxIncidentGPUs {
		in.gpus[text.Valid(e.GPU)] = true
	}
	if len(in.processes) < maxProcesses {
		in.processes[p] = true
	}
}

// findings returns one for each of the kinds that occurred.
func (all incidents) findings(kinds ...string) (findings []finding.Finding) {
	for _, kind := range kinds {
		in, words := all[kind], incidentWords[kind]
		if in == nil {
			continue
		}
		f := finding.Finding{Kind: kind, Cure: words.cure, GPUs: slices.Sorted(maps.Keys(in.gpus))}
		for p := range in.processes {
			f.Add(p.identity())
		}
		f.Message = text.Join(" on ", text.Join(" in ", text.Plural(in.count, words.noun), f.String()), gpuNames(f.GPUs...)) + ": " + words.effect
		findings = append(findings, f)
	}
	return findings
}

// gpuNames returns "GPU 0000:c1:00.0", "GPU0" as a log has it, "3 GPUs", or "" if none is known.
func gpuNames(gpus ...string) string {
	switch {
	case len(gpus) > 1:
		return text.Plural(uint64(len(gpus)), "GPU")
	case len(gpus) == 0 || gpus[0] == "":
		return ""
	case strings.HasPrefix(gpus[0], "GPU"):
		return gpus[0]
	default:
		return "GPU " + gpus[0]
	}
}
