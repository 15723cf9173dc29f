package hang

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

// clockError is how far two machines' wall clocks are allowed to differ.
const clockError = int64(3 * time.Second)

// A member is a process's place in a communicator.
type member struct {
	*event.CommState
	process *process
	view    *event.Communicator
	failure event.Optional[int64]

	// These are set by compare.
	comm  *comm
	level int
	// behind says that it lacked a collective at a time when another rank had issued it, and ahead the reverse.
	behind, ahead bool
	// stale says that it has fewer than another rank, but was read too long before that one to tell.
	stale bool
}

// counts has a communicator's total in its first place if NCCL keeps no sequence numbers.
func (m *member) counts() event.Counts {
	if m.Issued.OK {
		return m.Issued.Value
	}
	return event.Counts{m.Total.Value}
}

// A comm is a communicator, as all its captured ranks see it.
type comm struct {
	members []*member
	size    int
	// typed says that all members count by type, and counted that they all count in one way or the other.
	typed, counted bool
	// levels groups the members that stood still by their counts, from the fewest collectives to the most.
	levels [][]*member
	// diverged says that the levels cannot all be prefixes of one series of collectives.
	diverged bool
}

type commKey struct {
	hash, members uint64
	size          int
	// alone is set where nothing ties the member to other ranks.
	alone *member
}

func keyOf(m *member) commKey {
	switch size := m.view.Ranks.Value; {
	case size > 1 && m.view.Hash.OK:
		return commKey{hash: m.view.Hash.Value, size: size}
	case size > 1 && m.Members != 0:
		return commKey{members: m.Members, size: size}
	}
	return commKey{alone: m}
}

func newComm(members []*member) *comm {
	c := &comm{members: members, size: members[0].view.Ranks.Value, typed: true, counted: true}
	places := map[int]bool{}
	for _, m := range members {
		m.comm, m.behind, m.ahead, m.stale = c, false, false, false
		c.typed = c.typed && m.Issued.OK
		// Two in one place are of different communicators that could not be told apart.
		c.counted = c.counted && (m.Issued.OK || m.Total.OK) && m.Issued.OK == members[0].Issued.OK && !places[m.view.Rank.Value]
		places[m.view.Rank.Value] = true
	}
	if c.counted {
		c.compare()
	}
	return c
}

// sum stops at the largest number.
func sum(counts event.Counts) (total uint64) {
	for _, n := range counts {
		total += min(n, math.MaxUint64-total)
	}
	return total
}

// byCounts puts counts after all that they cover, even if their sums are too large to tell.
func byCounts(a, b []*member) int {
	x, y := a[0].counts(), b[0].counts()
	return cmp.Or(cmp.Compare(sum(x), sum(y)), slices.Compare(x[:], y[:]))
}

// covers reports whether a has at least as many of each collective as b.
func covers(a, b event.Counts) bool {
	for i := range a {
		if a[i] < b[i] {
			return false
		}
	}
	return true
}

// compare leaves out the ranks that moved, whose counts are of no one moment.
func (c *comm) compare() {
	c.levels = groupBy(filter(c.members, func(m *member) bool { return !m.process.moved }), (*member).counts)
	slices.SortStableFunc(c.levels, byCounts)
	for i := 1; i < len(c.levels); i++ {
		c.diverged = c.diverged || !covers(c.levels[i][0].counts(), c.levels[i-1][0].counts())
	}
	if c.diverged {
		return
	}
	// first is the member of the levels above that was read earliest.
	var first *process
	for i, level := range slices.Backward(c.levels) {
		above := first
		for _, m := range level {
			m.level, m.ahead = i, i > 0
			if above != nil {
				m.behind = m.process.watchedAfter(above)
				m.stale = !m.behind
			}
			if first == nil || m.process.since < first.since {
				first = m.process
			}
		}
	}
}

// watchedAfter reports whether p's watch went on until the other's began. Otherwise p may have caught up
// in between, as the ranks of a healthy job with long steps do.
func (p *process) watchedAfter(other *process) bool {
	end := p.since + p.watched
	if p.ID.Host != other.ID.Host {
		end += clockError
	}
	return end >= other.since
}

func (c *comm) hash() string { return event.HashText(c.members[0].view.Hash) }

func (c *comm) name() string { return text.Valid(c.members[0].view.Name) }

func (c *comm) String() string {
	name := c.name()
	if name != "" {
		name = "(" + name + ")"
	}
	return text.Join(" ", "communicator", c.hash(), name, "of "+processesOf(c.members).String())
}

// describe returns counts as "AllGather 12, AllReduce 6649", by the number of the last of each type.
func (c *comm) describe(counts event.Counts) string {
	if !c.typed {
		return text.Plural(counts[0], "collective")
	}
	var parts []string
	for i, n := range counts {
		if n > 0 {
			parts = append(parts, event.Counted[i]+" "+strconv.FormatUint(n-1, 10))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "nothing")
}

// evidence says how far each rank has got.
func (c *comm) evidence() string {
	const maxLevels = 4
	var parts []string
	for i, level := range c.levels {
		if i == maxLevels {
			parts = append(parts, "the others more")
			break
		}
		parts = append(parts, fmt.Sprintf("%s issued %s", processesOf(level), c.upTo(level[0].counts())))
	}
	return fmt.Sprintf("On %s: %s", c, strings.Join(parts, "; "))
}

func (c *comm) upTo(counts event.Counts) string {
	if c.typed && sum(counts) > 0 {
		return "up to " + c.describe(counts)
	}
	return c.describe(counts)
}

// processes are in the order of their ranks, each once.
type processes []*process

func (ps processes) String() string { return who(ps).String() }

func processesOf(members []*member) processes {
	all := make(processes, len(members))
	for i, m := range members {
		all[i] = m.process
	}
	slices.SortFunc(all, byRank)
	return slices.Compact(all)
}
