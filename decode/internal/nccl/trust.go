package nccl

import (
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/record"
)

// NCCL does not say which work a channel's times are of. Host and GPU each count the channel's works, and
// the host reads the slot for its count from a ring of 64. This file finds the reports that are another work's.

// clockSlack is more than the error of the host's own clocks.
const clockSlack = 20 * time.Microsecond

// checkOrder uses the fact that a communicator's kernels run one after another.
//
// A run has ended once a later one is reported. And the GPU keeps only each channel's last 64 times: if
// NCCL's thread falls further behind, it reports those of later work, which then seems to start too early.
func checkOrder(runs []*run) {
	type following struct {
		start uint64
		heard int64
	}
	later := map[commKey]following{}
	for _, r := range slices.Backward(runs) {
		comm := r.comm()
		if comm == (commKey{}) {
			continue
		}
		next, followed := later[comm]
		if followed {
			r.garbled = r.garbled || r.extent.ok && r.extent.stop > next.start
			r.ended(next.heard)
		}
		if r.extent.ok && (!followed || r.extent.start < next.start) {
			later[comm] = following{r.extent.start, r.reported}
		}
	}
}

// checkStep finds the two counts apart: a run then seems to have started before its launch. They stay
// apart, and most later runs do not show it.
func (p *Plugin) checkStep(r *run) {
	comm := r.comm()
	since, apart := p.outOfStep[comm]
	if !apart && r.extent.ok && r.latestStart() < r.launched()-int64(clockSlack) {
		since, apart = r.began, true
		p.outOfStep.Put(comm, since)
	}
	r.outOfStep = apart && r.began >= since
}

func (r *run) trusted() bool { return !r.garbled && !r.outOfStep }

func (r *run) noteDistrust() {
	const lead = "some collectives have no times of their own, because NCCL reported those of other work: "
	switch {
	case r.outOfStep:
		r.plugin.process.Note(record.NoteInfo{
			Code:    "agent_channels_out_of_step",
			Message: lead + "it loses count after a rank has sent to itself, or with graphs and plain calls on one communicator",
			Cure:    "let CUPTI time the kernels",
		})
	case r.garbled:
		r.plugin.process.Note(record.NoteInfo{
			Code:    "agent_channels_garbled",
			Message: lead + "the GPU keeps only 64 for each channel until NCCL's proxy thread reads them",
			Cure:    "leave that thread a core, or let CUPTI time the kernels",
		})
	}
}
