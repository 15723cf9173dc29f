package inspector

import (
	"fmt"

	"github.com/gtrace/gtrace/export/internal/launches"
	"github.com/gtrace/gtrace/export/internal/shed"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/gputime"
	"github.com/gtrace/gtrace/internal/text"
)

// A tally counts where the logs differ from what Inspector would have written.
type tally struct {
	written, untimed, kernelless, unlisted, lost uint64
	byKernel, shared, split, unnumbered, partial uint64
	// inGraphs is set once a graph is known to hold a collective, and replayed once one was seen to run.
	inGraphs, replayed bool
	missing            gputime.Missing
	shed               shed.Groups
}

func (t *tally) see(e *event.Event) {
	t.missing.Add(e)
	t.shed.Add(e)
	switch e.Kind {
	case event.KindLost:
		if e.Driver == nil {
			t.lost += e.Count.Value
		}
	case event.KindKernel:
		t.inGraphs = t.inGraphs || launches.IsCollectiveNode(e)
	case event.KindCollective:
		t.inGraphs = t.inGraphs || e.Captured
		t.replayed = t.replayed || e.Replayed
	}
}

func (t *tally) count(r *record) {
	t.written++
	if r.mechanism != byChannels {
		t.byKernel++
	}
	if r.mechanism == bySharedKernel {
		t.shared++
	}
	switch {
	case r.isSplit():
		t.split++
		return
	case !r.number.OK:
		t.unnumbered++
	}
	if !r.isWhole() {
		t.partial++
	}
}

// WhyEmpty says, after Close, why there is no log. It is empty if there is one.
func (w *Writer) WhyEmpty() string {
	switch t := &w.tally; {
	case t.written > 0:
		return ""
	case t.untimed == 0:
		return "the trace has no collective that ran a kernel"
	default:
		return "a record needs a time from the GPU's own clock, and no collective has one"
	}
}

// Remarks says, after Close, what the logs lack and where they are not to be taken at their word.
func (w *Writer) Remarks() (remarks []string) {
	t := &w.tally
	add := func(count uint64, noun, format string) {
		if count > 0 {
			remarks = append(remarks, fmt.Sprintf(format, text.Plural(count, noun)))
		}
	}
	add(t.kernelless, "collective", "left out, as Inspector does, since they are empty or have one rank and so run no kernel of NCCL's: %s")
	add(t.untimed, "collective", "left out, with no GPU time: %s; "+t.cure())
	if t.inGraphs && !t.replayed {
		remarks = append(remarks, "collectives inside graphs are left out: NCCL 2.27 to 2.30 time them only if the job has the agent as its plugin, "+
			"and captures the graph while gtrace is attached")
	}
	add(t.byKernel, "record", "timed by the whole kernel, and so without an event trace: %s"+t.channelCure())
	add(t.shared, "record", "sharing one kernel's time with others, so that the bandwidth is a lower limit: %s (rec_mechanism "+bySharedKernel+")")
	add(t.split, "record", "AlltoAll, Gather or Scatter, with number -1 and bandwidth 0, where Inspector has a send or a receive for each peer: %s")
	add(t.unnumbered, "record", "-1 in place of a sequence number, as in the replay of a graph: %s")
	add(t.partial, "record", "0 in place of a size and its bandwidth, or -1 in place of a peer or a part of the header, that could not be read: %s")
	add(t.unlisted, "collective", "left out, from processes beyond the first "+text.Count(maxLogs)+": %s; cut the trace with --ranks")
	add(t.lost, "record", "the trace itself is incomplete: %s lost")
	return append(remarks, t.shed.Remarks()...)
}

func (t *tally) channelCure() string {
	switch {
	case t.missing.IsExplained():
		return "; gtrace report on the capture says why"
	case t.missing.IsAMD() || t.byKernel < t.written:
		return ""
	default:
		return "; for NCCL's own times, which the agent gets from 2.27 to 2.30, start the job with gtrace --inject -- COMMAND or the variables of gtrace agent install DIR"
	}
}

func (t *tally) cure() string {
	switch m := &t.missing; {
	case m.NeedsAgent():
		return gputime.AgentCure
	case m.NeedsQueueProfiling():
		return "start the job with GPU_FORCE_QUEUE_PROFILING=1"
	case m.IsExplained():
		return "gtrace report on the capture says why"
	default:
		return "that is normal as a trace starts and ends, and where NCCL gives a plugin no times and CUPTI is off"
	}
}
