package analyze

import (
	"cmp"
	"slices"

	"github.com/gtrace/gtrace/internal/event"
)

// An activity is what a rank does during a span.
type activity uint8

const (
	// computing and communicating are on the GPU's clock.
	computing activity = iota
	communicating
	// calling runs from a collective's call to its latest possible end, and unsure does so for other work.
	calling
	unsure
	waiting
	collecting
	loading
	migrating
	// In these the GPU may have been busy. In unseen the rank may have been waiting too.
	unseen
	kernelsUnseen
	activities
)

type span struct {
	start, end, called int64
	stack              []string
	// These are set for a collective that is compared across ranks. A group has no bytes.
	member       *member
	match, bytes uint64
	operation    operation
	timing       event.Timing
	activity     activity
}

func (s *span) join(other span) {
	s.start, s.end = min(s.start, other.start), max(s.end, other.end)
	if s.bytes = 0; other.match < s.match {
		s.match, s.operation = other.match, other.operation
	}
}

// A cover is the union of spans that come in the order of their starts.
type cover struct{ total, until int64 }

func (c *cover) add(s *span) {
	if s.end > c.until {
		c.total, c.until = c.total+s.end-max(s.start, c.until), s.end
	}
}

// before returns how much is covered before a time that is no earlier than the last start.
func (c cover) before(time int64) int64 { return c.total - max(c.until-time, 0) }

// A tally says where a rank's time has gone, up to some moment or between two.
type tally struct {
	// own is all but the time in which it may have been waiting for other ranks.
	own int64
	// drained is the time in which its GPU is known to have had no work.
	drained                        int64
	collecting, loading, migrating int64
}

func (t tally) minus(u tally) tally {
	return tally{t.own - u.own, t.drained - u.drained, t.collecting - u.collecting, t.loading - u.loading, t.migrating - u.migrating}
}

// A timeline sums up the spans that have been swept.
type timeline struct {
	began, swept int64
	of           [activities]cover
	// stacks has that of each activity's latest span, and longest its longest span.
	stacks  [activities][]string
	longest [activities]span
	// running is the union of computing and communicating, and busy adds all that may have run.
	running, busy                     cover
	waitingOrCalling, runningOrUnseen cover
	gaps
	runs []run
}

func (r *rank) sortSpans() {
	byStart := func(s, t span) int { return cmp.Or(cmp.Compare(s.start, t.start), cmp.Compare(s.match, t.match)) }
	slices.SortFunc(r.spans, byStart)
	r.latestUnsure, r.latestCall, r.latestRun = 0, 0, 0
}

func (a *Analysis) sweep(r *rank, until int64) {
	r.sortSpans()
	n := 0
	for ; n < len(r.spans) && r.spans[n].start <= until; n++ {
		s := &r.spans[n]
		if s.start < r.swept {
			if s.member != nil && s.activity == calling {
				a.overdue++
			}
			r.forgetArrivals(s)
			s.start, s.member = r.swept, nil
		}
		r.swept, r.began = s.start, cmp.Or(r.began, s.start)
		a.endRuns(r, s.start)
		r.noteDrain(s.start)
		if s.member != nil && s.activity == communicating {
			r.runs = append(r.runs, run{*s, r.arrival(s), r.onlyCommunicating(s.start)})
		} else if s.member != nil {
			a.meetings.arrive(s, r.arrival(s))
		}
		if s.activity == unseen {
			r.forgetArrivals(s)
		}
		r.add(s)
	}
	r.spans = slices.Delete(r.spans, 0, n)
	a.endRuns(r, until)
}

// A run is a collective on the GPU. Its arrival waits for its end, to say how much of it was hidden.
type run struct {
	span
	arrival       arrival
	exposedBefore int64
}

// endRuns must see each start before its span is added, since a cover cannot look back.
func (a *Analysis) endRuns(r *rank, now int64) {
	const maxRuns = 64
	crowded := len(r.runs) >= maxRuns
	r.runs = slices.DeleteFunc(r.runs, func(ended run) bool {
		if ended.end > now && !crowded {
			return false
		}
		ended.arrival.exposed = r.onlyCommunicating(ended.end) - ended.exposedBefore
		a.meetings.arrive(&ended.span, ended.arrival)
		return true
	})
}

// forgetArrivals keeps time that was not properly seen from being held against the rank.
func (r *rank) forgetArrivals(missed *span) {
	if missed.activity != computing && missed.activity != unsure && missed.activity != kernelsUnseen {
		for _, m := range r.members {
			m.previous = [2]event.Optional[tally]{}
		}
	}
}

func (r *rank) arrival(s *span) arrival {
	onDevice := s.activity == communicating
	now, previous := r.tally(s.start, onDevice), &s.member.previous[0]
	if onDevice {
		previous = &s.member.previous[1]
	}
	since := event.Optional[tally]{Value: now.minus(previous.Value), OK: previous.OK && s.start >= r.of[unseen].until}
	*previous = event.Optional[tally]{Value: now, OK: s.start >= r.of[unseen].until}
	return arrival{member: s.member, at: s.start, end: s.end, since: since, stack: s.stack, timing: s.timing}
}

func (t *timeline) tally(now int64, onDevice bool) tally {
	// A host is held up while it waits with a collective in flight, and a GPU while it only communicates.
	held := t.of[waiting].before(now) + t.of[calling].before(now) - t.waitingOrCalling.before(now)
	if onDevice {
		held = t.onlyCommunicating(now)
	}
	return tally{
		own: now - held, drained: now - t.busy.before(now),
		collecting: t.of[collecting].before(now), loading: t.of[loading].before(now), migrating: t.of[migrating].before(now),
	}
}

func (t *timeline) watched() int64 { return t.swept - t.began - t.of[unseen].before(t.swept) }

func (t *timeline) onlyCommunicating(now int64) int64 {
	return t.running.before(now) - t.of[computing].before(now)
}

func (t *timeline) add(s *span) {
	switch s.activity {
	case computing, communicating:
		t.running.add(s)
		t.runningOrUnseen.add(s)
		t.addBusy(s)
	case calling:
		t.waitingOrCalling.add(s)
		if s.timing == event.Bound || s.timing == event.Observed {
			t.addBusy(s)
		}
	case waiting:
		t.waitingOrCalling.add(s)
	case unsure:
		t.addBusy(s)
	case unseen, kernelsUnseen:
		if t.busy.until != 0 { // a job that is still starting is not idle
			t.addBusy(s)
			t.runningOrUnseen.add(s)
		}
	case collecting, loading:
		if longest := &t.longest[s.activity]; s.end-s.start > longest.end-longest.start {
			*longest = *s
		}
	}
	if s.end >= t.of[s.activity].until {
		t.stacks[s.activity] = s.stack
	}
	t.of[s.activity].add(s)
}

func (t *timeline) addBusy(s *span) {
	if t.busy.until == 0 {
		t.firstBusy = s.start
		stillUnseen := &span{start: s.start, end: max(s.start, t.of[unseen].until, t.of[kernelsUnseen].until)}
		t.busy.add(stillUnseen)
		t.runningOrUnseen.add(stillUnseen)
	}
	t.endGap(s)
	t.busy.add(s)
}
