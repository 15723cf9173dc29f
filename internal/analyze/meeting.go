package analyze

import (
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/event"
)

const (
	// patience is how far the sweep may go past a collective before its absent ranks are given up.
	patience = int64(time.Minute)
	// maxWaiting bounds the arrivals that wait for absent ranks.
	maxWaiting = 1 << 19
)

// An arrival is one rank's coming to a collective: its call, or its kernel's start.
type arrival struct {
	member  *member
	at, end int64
	// exposed is how long its GPU did nothing beside the collective.
	exposed int64
	// since is what the rank did after its previous arrival on this communicator.
	since  event.Optional[tally]
	stack  []string
	timing event.Timing
}

type collectiveKind struct {
	operation operation
	bytes     uint64
}

// A meeting is one collective, across its ranks.
type meeting struct {
	comm             *comm
	match            uint64
	kind             collectiveKind
	onHost, onDevice []arrival
	// timed counts the ranks that will arrive on the device too.
	timed int
	began int64
}

type meetings struct {
	open map[uint64]*meeting
	// comms have had meetings, and arrivals counts those of the open ones.
	comms    []*comm
	arrivals int
	// held is given each communicator's meetings in order, and must not keep them.
	held  func(*meeting)
	spare []*meeting
}

func (all *meetings) arrive(s *span, a arrival) {
	m := all.open[s.match]
	switch {
	case m == nil && s.activity == communicating, m != nil && m.comm != a.member.comm:
		return
	case m == nil:
		m = all.begin(s)
	}
	all.arrivals++
	if s.activity == communicating {
		m.onDevice = append(m.onDevice, a)
	} else if m.onHost = append(m.onHost, a); s.timing == event.Device {
		m.timed++
	}
	if len(m.onHost) >= len(m.comm.members) && len(m.onDevice) >= m.timed {
		// Ranks call a communicator's collectives in one order, so no one will come to an earlier one.
		all.hold(m.comm, slices.Index(m.comm.waiting, m)+1)
	}
}

func (all *meetings) begin(s *span) *meeting {
	m, c := new(meeting), s.member.comm
	if n := len(all.spare); n > 0 {
		m, all.spare = all.spare[n-1], all.spare[:n-1]
	}
	*m = meeting{comm: c, match: s.match, kind: collectiveKind{s.operation, s.bytes}, onHost: m.onHost[:0], onDevice: m.onDevice[:0], began: s.start}
	if c.waiting == nil {
		all.comms = append(all.comms, c)
	}
	// The sweep takes one rank after another, and a later one may have been traced from earlier on.
	i := len(c.waiting)
	for i > 0 && s.start < c.waiting[i-1].began && !c.waiting[i-1].has(s.member) {
		i--
	}
	all.open[s.match], c.waiting = m, slices.Insert(c.waiting, i, m)
	return m
}

// has may look only at the end, since the rank that is being swept is the last to have arrived.
func (m *meeting) has(who *member) bool { return m.onHost[len(m.onHost)-1].member == who }

func (all *meetings) hold(c *comm, n int) {
	const maxSpare = 64
	for _, m := range c.waiting[:n] {
		all.held(m)
		all.arrivals -= len(m.onHost) + len(m.onDevice)
		delete(all.open, m.match)
		if len(all.spare) < maxSpare {
			all.spare = append(all.spare, m)
		}
	}
	clear(c.waiting[:n])
	c.waiting = c.waiting[n:]
}

// giveUp holds the meetings whose absent ranks will not come, once all are swept up to a time.
func (all *meetings) giveUp(swept int64) {
	if all.arrivals <= maxWaiting {
		swept -= patience
	}
	for _, c := range all.comms {
		n := 0
		for n < len(c.waiting) && c.waiting[n].began <= swept {
			n++
		}
		all.hold(c, n)
	}
}
