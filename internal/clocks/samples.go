// Package clocks puts the captures of several machines on one clock.
//
// The ranks of a collective end it together, so their ends show how far their clocks differ. Their
// arrivals show nothing of the kind, and aligning those would erase a straggler.
package clocks

import (
	"maps"
	"math"

	"github.com/gtrace/gtrace/internal/event"
)

const (
	maxHosts        = 1 << 14
	maxCommsPerHost = 256
	maxSamples      = 1 << 12
)

// Samples keeps a bounded choice of each host's collectives. It chooses by their Match, so all hosts
// keep the same ones, in whatever order they are read. The zero value is ready to use.
type Samples struct{ hosts map[string]*host }

type host struct {
	name string
	// lowestRank is math.MaxInt where there is none.
	lowestRank int
	comms      map[uint64]*commSamples
	count      int
}

// A rare communicator may be all that joins two hosts, so each has a choice of its own.
type commSamples struct {
	ends map[uint64]sample
	// below is the limit on the scrambled Match of those that are kept.
	below uint64
}

// A sample is what one host knows of a collective: it ended after called, and by end.
type sample struct {
	called, end int64
	timing      event.Timing
}

func (s sample) merged(other sample) sample {
	if other.timing > s.timing || other.timing == s.timing && other.end < s.end {
		s.end, s.timing = other.end, other.timing
	}
	s.called = max(s.called, other.called)
	return s
}

// Add looks at an event.
func (s *Samples) Add(e *event.Event) {
	if e.Kind != event.KindCollective && e.Kind != event.KindProcess || e.Process == nil {
		return
	}
	h := s.host(e.Process.ID.Host)
	if h == nil {
		return
	}
	if rank := e.Process.WorldRank; rank.OK {
		h.lowestRank = min(h.lowestRank, rank.Value)
	}
	if e.Comm != nil && e.Collective != nil && e.Collective.Match != 0 && e.Span.Timing != event.Untimed && event.EndsTogether(e.Name) {
		h.add(e.Comm.Hash.Value, e.Collective.Match, sample{e.Time, e.Span.End(), e.Span.Timing})
	}
}

// Merge takes over what another has seen.
func (s *Samples) Merge(other *Samples) {
	for name, theirs := range other.hosts {
		h := s.host(name)
		if h == nil {
			return
		}
		h.lowestRank = min(h.lowestRank, theirs.lowestRank)
		for comm, samples := range theirs.comms {
			for match, one := range samples.ends {
				h.add(comm, match, one)
			}
		}
	}
}

func (s *Samples) host(name string) *host {
	if s.hosts == nil {
		s.hosts = map[string]*host{}
	}
	if s.hosts[name] == nil && len(s.hosts) < maxHosts {
		s.hosts[name] = &host{name: name, lowestRank: math.MaxInt, comms: map[uint64]*commSamples{}}
	}
	return s.hosts[name]
}

func scrambled(match uint64) uint64 { return match * 0x9e3779b97f4a7c15 }

func (h *host) add(comm, match uint64, one sample) {
	c := h.comms[comm]
	if c == nil {
		if len(h.comms) == maxCommsPerHost {
			return
		}
		c = &commSamples{ends: map[uint64]sample{}, below: math.MaxUint64}
		h.comms[comm] = c
	}
	if scrambled(match) >= c.below {
		return
	}
	if known, isKnown := c.ends[match]; isKnown {
		c.ends[match] = known.merged(one)
		return
	}
	c.ends[match] = one
	if h.count++; h.count > maxSamples {
		h.thinOut()
	}
}

func (h *host) thinOut() {
	var largest *commSamples
	var itsHash uint64
	for hash, c := range h.comms {
		if largest == nil || len(c.ends) > len(largest.ends) || len(c.ends) == len(largest.ends) && hash < itsHash {
			largest, itsHash = c, hash
		}
	}
	h.count -= len(largest.ends)
	largest.below /= 2
	maps.DeleteFunc(largest.ends, func(match uint64, _ sample) bool { return scrambled(match) >= largest.below })
	h.count += len(largest.ends)
}
