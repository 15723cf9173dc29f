package top

import (
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

// maxNames bounds each table of a slot. Further names share the row of the zero key.
const maxNames = 1024

// A slot counts the events of a stretch of time. The zero slot is empty.
type slot struct {
	kernels     table[string]
	collectives table[collectiveKey]
	// These two count by rank.
	rankKernels, rankCollectives table[*rank]
	losses                       table[loss]
	// places sums the time for which hosts were held up.
	places table[place]
}

type collectiveKey struct {
	name, commName string
	hash           event.Optional[uint64]
	ranks          event.Optional[int]
}

type place struct {
	rank  *rank
	frame string
}

// A loss is a reason for missing events, other than shedding.
type loss struct {
	message, cure string
	counted       bool
}

// A tally sums some calls. For a loss, calls is the number of records or of gaps.
type tally struct {
	calls, bytes uint64
	// timed calls have the GPU's own times, and rated ones a bandwidth too.
	timed               uint64
	duration, ratedTime int64
	busBytes            float64
}

type table[K comparable] map[K]tally

func (t *table[K]) add(key K, more tally) {
	if *t == nil {
		*t = table[K]{}
	}
	sum, known := (*t)[key]
	if !known && len(*t) >= maxNames {
		key = *new(K)
		sum = (*t)[key]
	}
	(*t)[key] = tally{
		calls: sum.calls + more.calls, bytes: sum.bytes + more.bytes, timed: sum.timed + more.timed,
		duration: sum.duration + more.duration, ratedTime: sum.ratedTime + more.ratedTime, busBytes: sum.busBytes + more.busBytes,
	}
}

func (t *table[K]) merge(other table[K]) {
	for key, more := range other {
		t.add(key, more)
	}
}

func tallyOf(e *event.Event) tally {
	t := tally{calls: 1, bytes: e.Bytes.Value}
	if e.Span.Timing == event.Device {
		t.timed, t.duration = 1, e.Span.Duration
	}
	if _, bus := e.Bandwidth(); bus.OK {
		t.ratedTime, t.busBytes = e.Span.Duration, bus.Value*float64(e.Span.Duration)
	}
	return t
}

func (s *slot) add(e *event.Event, r *rank) {
	if holdsHostUp(e) && len(e.Stack) > 0 {
		s.places.add(place{r, text.UserFrame(e.Stack)}, tally{duration: e.HostDuration.Value})
	}
	switch {
	case e.Kind == event.KindKernel:
		s.kernels.add(e.Name, tallyOf(e))
		s.rankKernels.add(r, tally{calls: 1})
	case e.Kind == event.KindCollective:
		key := collectiveKey{name: e.Name}
		if c := e.Comm; c != nil {
			key.commName, key.hash, key.ranks = c.Name, c.Hash, c.Ranks
		}
		s.collectives.add(key, tallyOf(e))
		s.rankCollectives.add(r, tally{calls: 1})
	// Each new data worker is a gap, and makes no GPU call.
	case e.Kind == event.KindLost && e.Shed() == nil && (e.Count.OK || r != nil || e.Process == nil):
		s.losses.add(loss{e.Message, e.Cure, e.Count.OK}, tally{calls: max(e.Count.Value, 1)})
	}
}

func (s *slot) merge(other *slot) {
	s.kernels.merge(other.kernels)
	s.collectives.merge(other.collectives)
	s.rankKernels.merge(other.rankKernels)
	s.rankCollectives.merge(other.rankCollectives)
	s.places.merge(other.places)
	s.losses.merge(other.losses)
}
