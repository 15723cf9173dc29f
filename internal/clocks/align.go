package clocks

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

const (
	leastPairs         = 3
	leastPairsForDrift = 8
	// maxDrift is far above what NTP allows itself.
	maxDrift = 0.01
)

// The methods that are not the name of a timing.
const (
	// Reference is the clock that the others are moved to.
	Reference = "reference"
	// Wall is a clock that was left as it stood.
	Wall = "wall"
)

// A Clock says how a host's times were moved. Its JSON fields may be added to, never renamed.
type Clock struct {
	Host string `json:"host"`
	// Method is Reference, Wall, or the timing of the collectives' ends that were used.
	Method string `json:"method"`
	// Offset was added to its times, in the middle of the trace. Drift is how fast that grows.
	Offset int64   `json:"offset_ns"`
	Drift  float64 `json:"drift_ppm,omitzero"`
	// Error is absent where nothing limits it.
	Error       *int64 `json:"error_ns,omitempty"`
	Collectives int    `json:"collectives,omitzero"`
	middle      int64
}

func (c *Clock) moved(time int64) int64 {
	return time + c.Offset + int64(c.Drift*1e-6*float64(time-c.middle))
}

// A pair is one collective, on a host and on those that have been aligned.
type pair struct{ own, aligned sample }

// Align returns nothing for a single host. The reference is the host of the lowest rank. Each other is
// aligned to all that come before it, so hosts that share no collective meet through others.
func (s *Samples) Align() Alignment {
	if len(s.hosts) < 2 {
		return Alignment{}
	}
	left := slices.SortedFunc(maps.Values(s.hosts), func(a, b *host) int {
		return cmp.Or(cmp.Compare(a.lowestRank, b.lowestRank), cmp.Compare(a.name, b.name))
	})
	all := Alignment{byHost: map[string]*Clock{}}
	known := map[uint64]alignedSample{}
	settle := func(h *host, c *Clock) {
		c.Host = text.Valid(h.name)
		all.byHost[h.name], all.Clocks = c, append(all.Clocks, c)
		h.share(c, known)
	}
	settle(left[0], &Clock{Method: Reference, Error: new(int64(0))})
	for left = left[1:]; len(left) > 0; {
		before := len(left)
		left = slices.DeleteFunc(left, func(h *host) bool {
			c := h.fit(known)
			if c != nil {
				settle(h, c)
			}
			return c != nil
		})
		if len(left) == before {
			settle(left[0], &Clock{Method: Wall})
			left = left[1:]
		}
	}
	return all
}

type alignedSample struct {
	sample
	by *Clock
}

func (h *host) share(c *Clock, known map[uint64]alignedSample) {
	for _, comm := range h.comms {
		for match, s := range comm.ends {
			if _, isKnown := known[match]; !isKnown {
				known[match] = alignedSample{sample{c.moved(s.called), c.moved(s.end), s.timing}, c}
			}
		}
	}
}

// fit returns nil if too few collectives are shared.
func (h *host) fit(known map[uint64]alignedSample) *Clock {
	for _, timing := range []event.Timing{event.Device, event.Observed, event.Bound} {
		var pairs []pair
		inherited := event.Some(int64(0))
		for _, comm := range h.comms {
			for match, own := range comm.ends {
				if other, shared := known[match]; shared && min(own.timing, other.timing) >= timing {
					pairs = append(pairs, pair{own, other.sample})
					if inherited.OK = inherited.OK && other.by.Error != nil; inherited.OK {
						inherited.Value = max(inherited.Value, *other.by.Error)
					}
				}
			}
		}
		if len(pairs) < leastPairs {
			continue
		}
		slices.SortFunc(pairs, func(a, b pair) int {
			return cmp.Or(cmp.Compare(a.own.end, b.own.end), cmp.Compare(a.aligned.end, b.aligned.end))
		})
		c, doubt := fitEnds(pairs)
		if c.Method = timing.String(); timing == event.Bound {
			c, doubt = withinBounds(pairs, c, doubt)
		}
		c.Collectives, inherited.Value = len(pairs), inherited.Value+doubt
		c.Error = inherited.Pointer()
		return c
	}
	return nil
}

// fitEnds takes medians, since an end is now and then seen very late. It keeps a drift only if that
// explains much of the doubt.
func fitEnds(pairs []pair) (c *Clock, doubt int64) {
	c, doubt = fitOffset(pairs, 0)
	if len(pairs) < leastPairsForDrift {
		return c, doubt
	}
	var slopes []float64
	for i, early := range pairs[:len(pairs)/2] {
		if late := pairs[i+len(pairs)/2]; late.own.end > early.own.end {
			slopes = append(slopes, float64(late.aligned.end-early.aligned.end)/float64(late.own.end-early.own.end)-1)
		}
	}
	if len(slopes) == 0 {
		return c, doubt
	}
	if drifting, less := fitOffset(pairs, min(max(quantile(slopes, 0.5), -maxDrift), maxDrift)); 3*less < 2*doubt {
		return drifting, less
	}
	return c, doubt
}

// The doubt is the distance within which nine in ten ends then agree.
func fitOffset(pairs []pair, drift float64) (c *Clock, doubt int64) {
	c = &Clock{Drift: drift * 1e6, middle: pairs[len(pairs)/2].own.end}
	distances := make([]int64, len(pairs))
	for i, p := range pairs {
		distances[i] = p.aligned.end - c.moved(p.own.end)
	}
	c.Offset = quantile(distances, 0.5)
	for i, d := range distances {
		distances[i] = max(d-c.Offset, c.Offset-d)
	}
	return c, quantile(distances, 0.9)
}

// withinBounds keeps the wall clock unless that has a collective end before all have called it. A
// bound is the return of a wait, which a late rank may also make late.
func withinBounds(pairs []pair, byEnds *Clock, doubt int64) (*Clock, int64) {
	wall := &Clock{Method: Wall}
	if least, most := room(pairs, wall); least <= 0 && most >= 0 {
		return wall, max(-least, most)
	}
	least, most := room(pairs, byEnds)
	if least <= most {
		shift := min(max(0, least), most)
		byEnds.Offset, least, most = byEnds.Offset+shift, least-shift, most-shift
	}
	return byEnds, max(doubt, least, -least, most, -most)
}

// room returns how much further a clock could be moved, at least and at most.
func room(pairs []pair, c *Clock) (least, most int64) {
	least, most = math.MinInt64, math.MaxInt64
	for _, p := range pairs {
		least, most = max(least, p.aligned.called-c.moved(p.own.end)), min(most, p.aligned.end-c.moved(p.own.called))
	}
	return least, most
}

func quantile[T cmp.Ordered](values []T, q float64) T {
	slices.Sort(values)
	return values[int(math.Round(q*float64(len(values)-1)))]
}
