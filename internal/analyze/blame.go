package analyze

import (
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/finding"
)

// A member is one rank in one communicator.
type member struct {
	rank  *rank
	comm  *comm
	place event.Optional[int]
	// called is set by its first collective, and woken by the first that NCCL has timed.
	called, woken bool
	// previous is the rank's tally at its last arrival, on the host and on the device.
	previous [2]event.Optional[tally]

	// Of the collectives that were compared, onDevice had device times, and ended had an end of any kind.
	compared, onDevice, ended uint64
	// last counts those to which it came last, and lastBy sums how far behind the middle rank.
	last   uint64
	lastBy int64

	// owed is how much of its present lateness is of its own making, and proved how much of that is
	// known to have held up the GPUs. A host that runs ahead stays late through many collectives.
	owed, proved int64
	// credit is the work that the middle rank has done ahead of it, beside a collective on another stream.
	credit int64
	// caused sums all that it has come to owe, and blamed what was proved.
	caused, blamed int64
	causes         lateness
	worst          moments
	stack          []string
}

// lateness is shared out among what a rank did for longer than the middle rank.
type lateness struct{ migrating, collecting, loading, host, rest int64 }

// compare measures each rank against the middle one, which a few late ranks cannot move.
// It reports false if the hosts' clocks cannot be right.
func (c *comm) compare(arrivals []arrival, kind collectiveKind, onDevice bool) bool {
	c.times = c.times[:0]
	for i := range arrivals {
		c.times = append(c.times, arrivals[i].at)
	}
	middleTime := median(c.times)
	middle, last := &arrivals[0], &arrivals[0]
	for i := range arrivals {
		if a := &arrivals[i]; a.at == middleTime {
			middle = a
		} else if a.at > last.at {
			last = a
		}
	}
	if event.EndsTogether(kind.operation.String()) && middle.endsBefore(last) {
		return false
	}
	if last.at > middleTime {
		last.member.last++
		last.member.lastBy += last.at - middleTime
	}
	for i := range arrivals {
		arrivals[i].member.count(&arrivals[i], onDevice)
		arrivals[i].member.judge(&arrivals[i], middle, onDevice)
	}
	return true
}

func (a *arrival) sharesClock(other *arrival) bool {
	return a.member.rank.process.ID.Host == other.member.rank.process.ID.Host
}

func (a *arrival) endsBefore(other *arrival) bool {
	const alignmentError = int64(5 * time.Millisecond)
	return a.timing != event.Untimed && a.end+alignmentError < other.at && !a.sharesClock(other)
}

func (m *member) count(a *arrival, onDevice bool) {
	m.compared++
	if onDevice {
		m.onDevice++
	}
	if a.timing != event.Untimed {
		m.ended++
	}
}

// judge holds against a rank only the lateness that its own time explains. One that was itself held
// up in another collective is late too, but has worked no longer than the others. Each rank
// measures that by its own clock.
func (m *member) judge(a, middle *arrival, onDevice bool) {
	late := a.at - middle.at
	if late <= 0 || !a.since.OK || !middle.since.OK {
		m.owed, m.proved, m.credit = 0, 0, 0
		return
	}
	excess := a.since.Value.minus(middle.since.Value)
	fresh := clamp(excess.own-m.credit, late)
	if onDevice {
		m.credit = max(m.credit-excess.own, 0)
	}
	kept := clamp(m.owed+min(excess.own, 0), late-fresh)
	m.owed, m.proved = kept+fresh, min(m.proved, kept)
	m.caused += fresh
	m.causes.add(fresh, excess, onDevice && m.rank.kernels.timed())

	// Other work may hide a late collective, as it does a prefetch.
	gain := min(middle.exposed, m.owed-m.proved)
	if !onDevice {
		gain = max(m.provable(a, middle, excess)-m.proved, 0)
	}
	m.proved += gain
	m.blamed += gain
	if a.timing == event.Untimed {
		gain = fresh
	}
	if gain > 0 {
		if gain > m.longestDelay() {
			m.stack = a.stack
		}
		m.worst.add(finding.Moment{Start: a.at - gain, Duration: gain})
	}
}

// provable is for calls. A late call costs nothing while the GPU still has earlier work, so it counts
// only if that GPU had run dry, or if the collective was done so soon that it had caught up.
func (m *member) provable(a, middle *arrival, excess tally) int64 {
	if a.timing == event.Untimed {
		return 0
	}
	proved, end := m.proved+max(excess.drained, 0), a.end
	if middle.timing != event.Untimed && a.sharesClock(middle) {
		end = min(end, middle.end)
	}
	if late, lead := a.at-middle.at, max(end-a.at, 0); late >= 2*lead {
		proved = max(proved, late-lead)
	}
	return min(proved, m.owed)
}

// With knownIdle, what the host did counts only as far as the GPU was left without work.
func (l *lateness) add(total int64, excess tally, knownIdle bool) {
	left := total
	give := func(to *int64, amount int64) int64 {
		amount = clamp(amount, left)
		*to, left = *to+amount, left-amount
		return amount
	}
	idle := excess.drained - give(&l.migrating, excess.migrating)
	for _, cause := range []struct {
		to     *int64
		excess int64
	}{{&l.collecting, excess.collecting}, {&l.loading, excess.loading}} {
		if knownIdle {
			cause.excess = min(cause.excess, idle)
		}
		idle -= give(cause.to, cause.excess)
	}
	give(&l.host, idle)
	l.rest += left
}
