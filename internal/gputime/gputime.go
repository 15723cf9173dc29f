// Package gputime tells why a trace lacks times from the GPU's own clock, so that an output can name the cure.
package gputime

import (
	"slices"
	"strings"

	"github.com/gtrace/gtrace/internal/event"
)

// AgentCure says how an NVIDIA job gets GPU times.
const AgentCure = "trace with --inject, or prepare the job with gtrace agent install DIR"

// Cure says how a job gets GPU times from either vendor.
const Cure = AgentCure + "; on AMD, start it with GPU_FORCE_QUEUE_PROFILING=1"

// explainingNotes start the codes of the notes that say why GPU times are missing, and name their own cure.
var explainingNotes = []string{"agent_", "cupti_", "plugin_", "inject_"}

// Missing looks at the events of one trace. The zero value is ready to use.
type Missing struct {
	work, amd, timed, explained bool
}

// Add looks at an event.
func (m *Missing) Add(e *event.Event) {
	switch e.Kind {
	case event.KindNote:
		m.explained = m.explained || slices.ContainsFunc(explainingNotes, func(prefix string) bool { return strings.HasPrefix(e.Name, prefix) })
	case event.KindKernel, event.KindCollective, event.KindGraph, event.KindCopy, event.KindMemset:
		m.work = m.work || !e.Captured && !e.Status.OK
		m.timed = m.timed || e.Span.Timing == event.Device
		m.amd = m.amd || e.Packet != nil || e.Kind != event.KindKernel && isAMDFunction(e.Name)
	case event.KindGEMM, event.KindAttention:
		m.timed = m.timed || e.Span.Timing == event.Device
	case event.KindWait, event.KindAlloc:
		m.amd = m.amd || isAMDFunction(e.Name)
	case event.KindBarrier, event.KindCodeObject, event.KindAccess:
		m.amd = true
	}
}

func isAMDFunction(name string) bool {
	return strings.HasPrefix(name, "hsa_") || strings.HasPrefix(name, "hip")
}

// NeedsAgent reports whether an NVIDIA GPU got work, none of it has GPU times, and no note says why not.
func (m *Missing) NeedsAgent() bool { return m.work && !m.amd && !m.timed && !m.explained }

// NeedsQueueProfiling reports whether an AMD GPU got work, and none of it has GPU times.
func (m *Missing) NeedsQueueProfiling() bool { return m.work && m.amd && !m.timed }

// IsExplained reports whether a note says what kept the agent from timing work.
func (m *Missing) IsExplained() bool { return m.explained }

// IsAMD reports whether the trace is of an AMD GPU, on which the agent does nothing.
func (m *Missing) IsAMD() bool { return m.amd }
