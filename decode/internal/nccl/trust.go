package nccl

import (
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// NCCL does not say which work a channel's times are of. Host and GPU each count the channel's works, and
// the host reads the slot for its count from a ring of 64. This file finds the reports that are another work's.

// clockSlack is the error of a clock pair: a launch has the boot clock's time, and a report the wall clock's.
const clockSlack = time.Millisecond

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
		if r.extent.start != 0 && (!followed || r.extent.start < next.start) {
			later[comm] = following{r.extent.start, r.reported}
		}
	}
}

// A step is what a communicator's runs so far say of the two counts.
type step struct {
	// lost says that the counts are apart. They stay so, and most later runs do not show it.
	lost bool
	// stop is the end of its last run that was trusted.
	stop uint64
}

// checkStep takes each communicator's runs in their order.
func (p *Plugin) checkStep(r *run) {
	comm := r.comm()
	s := p.steps[comm]
	s.lost = s.lost || r.missesSendToSelf() || r.extent.ok && r.isFromBefore(s.stop)
	if r.outOfStep = s.lost; r.trusted() && r.extent.ok {
		s.stop = r.extent.stop
	}
	if comm != (commKey{}) {
		p.steps.Put(comm, s)
	}
}

// Up to NCCL 2.30 the host neither reports nor counts a send to oneself.
func (r *run) missesSendToSelf() bool {
	return r.endedBy != 0 && slices.ContainsFunc(r.tasks, func(t *task) bool {
		return t.IsTransfer && !t.Untimed && len(t.reports) == 0 && event.Some(t.Peer) == r.comm().rank
	})
}

// isFromBefore reports whether some of the run's times are those of an empty slot or of earlier work.
func (r *run) isFromBefore(lastStop uint64) bool {
	return r.extent.start < max(lastStop, 1) || r.latestStart() < r.launched()-int64(clockSlack)
}

func (r *run) trusted() bool { return !r.garbled && !r.outOfStep }

func (r *run) noteDistrust() {
	const lead = "some collectives have no times of their own, because NCCL reported those of other work: "
	switch {
	case r.outOfStep:
		r.plugin.process.Note(record.NoteInfo{
			Code:    "agent_channels_out_of_step",
			Message: lead + "up to 2.30 it loses count after an all-to-all or another send to oneself, and with graphs; from 2.31, after a Broadcast",
			Cure:    "from NCCL 2.31, set NCCL_ALLGATHERV_ENABLE=0; with the agent or --inject, they have their kernels' times",
		})
	case r.garbled:
		r.plugin.process.Note(record.NoteInfo{
			Code:    "agent_channels_garbled",
			Message: lead + "the GPU keeps only 64 for each channel until NCCL's proxy thread reads them",
			Cure:    "leave that thread a core, or let CUPTI time the kernels",
		})
	}
}
