package xputimer

import (
	"slices"

	"github.com/gtrace/gtrace/internal/event"
)

const (
	// maxSiblings is how many records of one kernel's collectives a later one is compared with.
	maxSiblings = 1 << 6
	// maxReplayed is how many collectives of replays are remembered for the nodes that carried them.
	maxReplayed = 1 << 14
)

type extent struct{ start, end int64 }

// siblings are the latest records of collectives that NCCL timed, and that one kernel may have carried.
type siblings struct {
	launch  uint64
	comm    event.Optional[uint64]
	extents []extent
}

// admit reports whether e's time is in no record yet, and if so notes that it now is. The collectives of
// replays have no launch, but those of one communicator overlap only within a kernel.
func (s *siblings) admit(e *event.Event) bool {
	var comm event.Optional[uint64]
	if e.Launch == 0 && e.Comm != nil {
		comm = e.Comm.Hash
	}
	if e.Launch != s.launch || comm != s.comm {
		*s = siblings{e.Launch, comm, s.extents[:0]}
	}
	own := extent{e.Span.Start, e.Span.End()}
	if slices.ContainsFunc(s.extents, func(x extent) bool { return x.start < own.end && own.start < x.end }) {
		return false
	}
	if len(s.extents) == maxSiblings {
		s.extents = slices.Delete(s.extents, 0, 1)
	}
	s.extents = append(s.extents, own)
	return true
}

// replayed is a ring of the latest records of collectives in replays.
type replayed struct {
	records []replayedRecord
	next    int
}

type replayedRecord struct {
	line *timeline
	gpu  string
	// middle is inside the kernel's span even if the two clocks differ a little.
	middle int64
}

func (r *replayed) add(line *timeline, e *event.Event) {
	if len(r.records) < maxReplayed {
		r.records = append(r.records, replayedRecord{})
	}
	r.records[r.next] = replayedRecord{line, e.GPU, e.Span.Start + e.Span.Duration/2}
	r.next = (r.next + 1) % maxReplayed
}

// standsFor reports whether a collective with a record ran within a node's span.
func (r *replayed) standsFor(line *timeline, node *event.Event) bool {
	start, end := node.Span.Start, node.Span.End()
	return slices.ContainsFunc(r.records, func(c replayedRecord) bool {
		return c.line == line && start <= c.middle && c.middle <= end && (c.gpu == node.GPU || c.gpu == "" || node.GPU == "")
	})
}
