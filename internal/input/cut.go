package input

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/gtrace/gtrace/internal/event"
)

// A Cut selects events by rank and time. The zero Cut keeps all.
type Cut struct {
	Ranks    Ranks
	From, To Moment
}

// Ranks is a set of world ranks, and a flag that reads "0,2,8-15".
type Ranks [][2]int

// Set adds ranks to the set.
func (r *Ranks) Set(flag string) error {
	parts := strings.FieldsFunc(flag, func(c rune) bool { return c == ',' || unicode.IsSpace(c) })
	for _, part := range parts {
		low, high, isRange := strings.Cut(part, "-")
		if !isRange {
			high = low
		}
		first, lowErr := strconv.Atoi(low)
		last, highErr := strconv.Atoi(high)
		if lowErr != nil || highErr != nil || last < first {
			return fmt.Errorf("%q is no rank: write ranks as 0,2,8-15", part)
		}
		*r = append(*r, [2]int{first, last})
	}
	if len(parts) == 0 {
		return errors.New("write ranks as 0,2,8-15")
	}
	return nil
}

func (r *Ranks) String() string { return "" }

// Type names the flag's value in help.
func (r *Ranks) Type() string { return "RANKS" }

func (r Ranks) holds(rank event.Optional[int]) bool {
	return rank.OK && slices.ContainsFunc(r, func(span [2]int) bool { return span[0] <= rank.Value && rank.Value <= span[1] })
}

// A Moment is a flag that reads a time from the start of the trace, a date, or a ts_ns.
type Moment struct {
	nanoseconds   int64
	set, absolute bool
}

// Set reads the moment.
func (m *Moment) Set(flag string) error {
	// No trace lasts this many seconds, and no ts_ns since 1973 is smaller.
	const smallestTimestamp = 1e17
	if n, err := strconv.ParseInt(flag, 10, 64); err == nil && n > smallestTimestamp {
		*m = Moment{n, true, true}
	} else if t, err := time.Parse(time.RFC3339Nano, flag); err == nil {
		*m = Moment{t.UnixNano(), true, true}
	} else if d, err := ParseDuration(flag); err == nil {
		*m = Moment{int64(d), true, false}
	} else {
		return errors.New("write a time from the start such as 1.5s, a date such as 2026-01-31T12:00:00Z, or a ts_ns")
	}
	return nil
}

func (m *Moment) String() string { return "" }

// Type names the flag's value in help.
func (m *Moment) Type() string { return "TIME" }

func (m Moment) unix(start, unset int64) int64 {
	switch {
	case !m.set:
		return unset
	case m.absolute:
		return m.nanoseconds
	}
	return start + min(m.nanoseconds, math.MaxInt64-start)
}

// ParseDuration reads a duration that is not negative. A bare number is seconds.
func ParseDuration(s string) (time.Duration, error) {
	s = strings.ReplaceAll(s, " ", "")
	d, err := time.ParseDuration(s)
	if err != nil && strings.Trim(s, "0123456789.") == "" {
		d, err = time.ParseDuration(s + "s")
	}
	if err != nil || d < 0 {
		return 0, errors.New("write a duration such as 10, 500ms or 2m")
	}
	return d, nil
}

// IsWhole reports whether the Cut keeps everything.
func (c Cut) IsWhole() bool { return c.Ranks == nil && !c.From.set && !c.To.set }

// Filter returns a function that says whether to keep an event of a trace that begins at start. A
// call or a span is kept whole if any of it is within the times.
func (c Cut) Filter(start int64) (keep func(*event.Event) bool, err error) {
	from, to := c.From.unix(start, 0), c.To.unix(start, math.MaxInt64)
	if to <= from {
		return nil, errors.New("--to must be later than --from")
	}
	return func(e *event.Event) bool {
		if c.Ranks != nil && e.Process != nil && !c.Ranks.holds(e.Process.WorldRank) {
			return false
		}
		end := max(e.Time+e.HostDuration.Value, e.Span.End())
		if e.Kind == event.KindNote {
			e.Time = min(max(e.Time, from), to) // it holds for any part of the trace
			return true
		}
		if e.Kind == event.KindProcess && (e.Time < from || end > to) {
			e.Time, e.Cost = max(e.Time, from), nil // the cost is known only for the whole
			e.HostDuration.Value = min(end, to) - e.Time
		}
		// NCCL may prepare a replay's collective after the GPU has begun it.
		begun := e.Time <= to || e.Span.Timing != event.Untimed && e.Span.Start <= to
		return begun && end >= from
	}, nil
}

// RanksSeen is the lowest and the highest world rank among some events.
type RanksSeen struct {
	any       bool
	low, high int
}

// Add looks at an event.
func (r *RanksSeen) Add(e *event.Event) {
	if e.Process == nil || !e.Process.WorldRank.OK {
		return
	}
	rank := e.Process.WorldRank.Value
	if !r.any {
		*r = RanksSeen{true, rank, rank}
	}
	r.low, r.high = min(r.low, rank), max(r.high, rank)
}

// WhyEmpty explains a Cut that kept nothing of a trace with these ranks.
func (c Cut) WhyEmpty(seen RanksSeen) error {
	switch {
	case c.Ranks == nil:
		return errors.New("no event is within --from and --to: gtrace report shows the length of the trace")
	case !seen.any:
		return errors.New("no event is within --ranks, since no process of the trace has a world rank " +
			"(from RANK, SLURM_PROCID, OMPI_COMM_WORLD_RANK or a communicator): leave --ranks out")
	}
	ranks := fmt.Sprintf("the world ranks run from %d to %d", seen.low, seen.high)
	if seen.low == seen.high {
		ranks = fmt.Sprintf("the only world rank is %d", seen.low)
	}
	if c.From.set || c.To.set {
		return fmt.Errorf("no event is within --ranks, --from and --to: gtrace report shows the length of the trace, and %s", ranks)
	}
	return fmt.Errorf("no event is within --ranks: %s", ranks)
}
