//go:build linux

package counters

import (
	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/probes/internal/counters/source"
)

// onlyDuringJobs is for a source that keeps GPUs open. Between jobs, an operator may reset them.
func onlyDuringJobs(open source.Opener) source.Opener {
	return func(m source.Machine) source.Source {
		first := open(m)
		if first == nil || m.PIDs == nil {
			return first
		}
		return &resting{Source: first, machine: m, open: open}
	}
}

// resting holds a source that has not been read, and so has started nothing, while no process is traced.
type resting struct {
	source.Source
	machine source.Machine
	open    source.Opener
	started bool
}

func (r *resting) Read() ([]counter.Sample, error) {
	if len(r.machine.PIDs()) > 0 {
		r.started = true
		return r.Source.Read()
	}
	if r.started {
		r.Close()
		r.Source, r.started = r.open(r.machine), false
	}
	return nil, nil
}
