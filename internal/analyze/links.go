package analyze

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/text"
)

const (
	maxLinkSeries = 1 << 13
	maxWindows    = 128
	// Only the fastest of each few transfers counts, since other work can only slow one down.
	leastWindow = 4
	// A transfer is slow at siblingFactor times that of a communicator of the same shape, or at
	// ownFactor times its own when that was fast. Its own vary more, with the kernels that run beside them.
	siblingFactor, ownFactor = 2, 3
	leastSlowdown            = int64(50 * time.Microsecond)
)

// links holds how long collectives took once their last rank had come.
type links map[linkKey]*series

type linkKey struct {
	comm *comm
	collectiveKind
}

type series struct {
	// windows has the fastest of each run of width transfers. The last may not be full.
	windows []finding.Moment
	width   int
	calls   int
}

func (l links) add(c *comm, kind collectiveKind, last arrival) {
	if !event.EndsTogether(kind.operation.String()) {
		return
	}
	key := linkKey{c, kind}
	s := l[key]
	if s == nil {
		if len(l) == maxLinkSeries {
			return
		}
		s = &series{width: leastWindow}
		l[key] = s
	}
	s.add(finding.Moment{Process: last.member.rank.process, Start: last.at, Duration: last.end - last.at})
}

func faster(a, b finding.Moment) finding.Moment {
	if b.Duration < a.Duration {
		return b
	}
	return a
}

func (s *series) add(transfer finding.Moment) {
	if s.calls == s.width*maxWindows {
		for i := range maxWindows / 2 {
			s.windows[i] = faster(s.windows[2*i], s.windows[2*i+1])
		}
		s.windows, s.width = s.windows[:maxWindows/2], 2*s.width
	}
	if i := s.calls / s.width; i == len(s.windows) {
		s.windows = append(s.windows, transfer)
	} else {
		s.windows[i] = faster(s.windows[i], transfer)
	}
	s.calls++
}

func (s *series) full() []finding.Moment { return s.windows[:s.calls/s.width] }

// quantile must be given a series with a full window.
func (s *series) quantile(q float64) int64 {
	var durations []int64
	for _, w := range s.full() {
		durations = append(durations, w.Duration)
	}
	slices.Sort(durations)
	return durations[int(q*float64(len(durations)-1))]
}

type shape struct {
	collectiveKind
	size, nodes event.Optional[int]
}

func (k linkKey) shape() shape { return shape{k.collectiveKind, k.comm.size, k.comm.nodes} }

// A slowLink is a communicator's slow transfers, described by the kind that lost most.
type slowLink struct {
	linkKey
	lost, lostByKind int64
	// during runs from the first transfer to the last.
	during      int64
	took, usual int64
	// like is the communicator whose time is usual.
	like  *comm
	worst moments
}

func (l links) slowLinks() []*slowLink {
	var keys []linkKey
	for key, s := range l {
		if len(s.full()) > 0 {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b linkKey) int {
		return cmp.Or(cmp.Compare(a.comm.hash.Value, b.comm.hash.Value), cmp.Compare(a.operation, b.operation), cmp.Compare(a.bytes, b.bytes))
	})
	fastest := map[shape]linkKey{}
	for _, key := range keys {
		if best, known := fastest[key.shape()]; !known || l[key].quantile(0.5) < l[best].quantile(0.5) {
			fastest[key.shape()] = key
		}
	}
	var all []*slowLink
	for _, key := range keys {
		slow := l.slowdown(key, fastest[key.shape()])
		if n := len(all); n == 0 || all[n-1].comm != key.comm {
			all = append(all, slow)
		} else if slow.lost += all[n-1].lost; slow.lostByKind > all[n-1].lostByKind {
			all[n-1] = slow
		} else {
			all[n-1].lost = slow.lost
		}
	}
	all = slices.DeleteFunc(all, func(s *slowLink) bool { return s.lost < leastCost || s.share() < largeShare })
	slices.SortStableFunc(all, func(a, b *slowLink) int { return cmp.Compare(b.lost, a.lost) })
	return all
}

func (l links) slowdown(key, fastest linkKey) *slowLink {
	s := l[key]
	slow := &slowLink{linkKey: key, usual: s.quantile(0.1), like: key.comm}
	slow.during = s.windows[len(s.windows)-1].Start - s.windows[0].Start
	limit := ownFactor * slow.usual
	if sibling := l[fastest].quantile(0.5); fastest != key && siblingFactor*sibling < limit {
		slow.usual, slow.like, limit = sibling, fastest.comm, siblingFactor*sibling
	}
	var durations []int64
	for _, w := range s.full() {
		if w.Duration >= max(limit, slow.usual+leastSlowdown) {
			durations = append(durations, w.Duration)
			slow.lost += (w.Duration - slow.usual) * int64(s.width)
			slow.worst.add(w)
		}
	}
	slow.took, slow.lostByKind = median(durations), slow.lost
	return slow
}

func (s *slowLink) share() float64 {
	return share(s.lost, max(s.comm.members[0].rank.watched(), s.during))
}

func (l links) findings() (findings []finding.Finding) {
	all := l.slowLinks()
	for _, s := range all[:min(len(all), maxStragglers)] {
		usual := "on " + s.like.String() + ", which has the same shape"
		if s.like == s.comm {
			usual = "at other times"
		}
		f := finding.Finding{
			Kind: "slow_link", Comm: s.comm.id(), Who: s.comm.who(), Timing: event.Device.String(), Moments: s.worst,
			Message: fmt.Sprintf("a link is slow in %s (%s): once all ranks have come, an %s of %s takes %s, and %s %s",
				s.comm, s.comm.who(), s.operation, text.Size(s.bytes), text.Duration(s.took), text.Duration(s.usual), usual),
			Cure: "check the NVLink, PCIe and network links between these ranks, and what else uses them",
			Evidence: []string{
				fmt.Sprintf("that lost at least %s, %s of the time", text.Duration(s.lost), text.Percent(s.share())),
				"these are the times of each collective on the GPU that came last, so no rank's lateness is in them",
			},
		}
		if common := s.commonRanks(all); common.Len() > 0 && common.Len() < f.Len() {
			f.Who, f.Evidence = common, append(f.Evidence, "every slow communicator has "+common.String())
		}
		findings = append(findings, f)
	}
	return findings
}

func (s *slowLink) commonRanks(all []*slowLink) (common finding.Who) {
	for _, m := range s.comm.members {
		if !slices.ContainsFunc(all, func(other *slowLink) bool { return m.rank.members[other.comm] == nil }) {
			common.Add(m.rank.identity())
		}
	}
	return common
}
