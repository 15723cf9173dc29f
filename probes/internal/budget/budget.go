// Package budget decides which groups of a process's probes are in, so that their cost stays within a limit.
//
// A probe that is out counts nothing. So it is put back on trial from time to time, with its records unused,
// and stays only if it then fits with room to spare.
package budget

import (
	"time"

	"github.com/gtrace/gtrace/internal/record"
)

const (
	// burst is how much of its budget a process may spend ahead, since launches come in bursts.
	burst = 2 * time.Second
	// comeBackAt is the share of the limit within which a group has to fit to come back.
	comeBackAt  = 0.7
	trialLength = time.Second
	// The pause before a trial doubles with each that fails and each new shedding, until a calm stretch.
	firstPause, longestPause, calm = 2 * time.Second, 32 * time.Second, time.Minute

	// Interval is how often Update must be called.
	Interval = 100 * time.Millisecond
	// TrialInterval takes its place during a trial.
	TrialInterval = 5 * time.Millisecond
)

// Costs holds the time that each group's hits have taken.
type Costs [record.GroupCount]time.Duration

// A reading is the costs up to a time.
type reading struct {
	at    time.Duration
	costs Costs
}

// shares holds each group's share of the time.
type shares [record.GroupCount]float64

func (r reading) since(before reading) (s shares) {
	for g := range s {
		s[g] = float64(r.costs[g]-before.costs[g]) / float64(max(r.at-before.at, 1))
	}
	return s
}

func (s shares) without(out record.Groups) (sum float64) {
	for g := range record.GroupCount {
		if !out.Has(g) {
			sum += s[g]
		}
	}
	return sum
}

// A Budget is one process's.
type Budget struct {
	// Shed holds the groups whose records are not to be used, and OnTrial those of them that are in.
	Shed, OnTrial record.Groups
	// KeptShare is above 0 once the probes that always stay have exceeded the limit, and is what they then took.
	KeptShare float64

	limit    float64
	slowness time.Duration
	// even is the last time at which the process was not ahead of its budget.
	even reading
	// trial is when the present one began, and is zero between trials.
	trial                     reading
	pause, nextTrial, changed time.Duration
}

// New returns the Budget of a process that has had no hits at a time. Trials are rarer by the factor slowness.
func New(limit float64, now time.Duration, slowness int) *Budget {
	return &Budget{limit: limit, slowness: time.Duration(slowness), even: reading{at: now}}
}

// Out returns the groups whose probes are to be out.
func (b *Budget) Out() record.Groups { return b.Shed &^ b.OnTrial }

// Update takes the costs since the attach. A trial begins only if mayTry.
func (b *Budget) Update(at time.Duration, costs Costs, mayTry bool) {
	now := reading{at, costs}
	switch {
	case b.overspent(now) && b.shed(now):
	case b.trial.at != 0:
		b.judge(now)
	case b.Shed != 0 && mayTry && at >= b.nextTrial:
		b.OnTrial, b.trial = b.Shed, now
	}
}

func (b *Budget) overspent(now reading) bool {
	ahead := (now.since(b.even).without(b.Shed) - b.limit) * float64(now.at-b.even.at)
	if ahead <= 0 {
		b.even = now
	}
	return ahead > b.limit*float64(burst)
}

// shed reports whether there was anything more to shed.
func (b *Budget) shed(now reading) bool {
	used := now.since(b.even)
	if used[record.Kept] > b.limit {
		b.KeptShare = used[record.Kept]
	}
	b.even = now
	shed := b.Shed | used.exclude(b.limit, 1, everything&^b.Shed, b.Shed)
	if shed == b.Shed {
		return false
	}
	// The job's pace changes with its probes, so waits get another chance without the others.
	if rest := shed &^ record.Waits.Set(); rest != b.Shed && !b.Shed.Has(record.Waits) {
		shed = rest
	}
	if b.Shed == 0 && now.at-b.changed > calm {
		b.pause = 0
	}
	b.Shed = shed
	b.rest(now, 0)
	return true
}

func (b *Budget) judge(now reading) {
	used, elapsed := now.since(b.trial), now.at-b.trial.at
	// A group leaves the trial as soon as it has spent what it may in the whole of it.
	for g := range record.GroupCount {
		if used[g]*float64(elapsed) > comeBackAt*max(b.limit, used.small(g, b.limit))*float64(trialLength) {
			b.OnTrial &^= withDependents(g.Set())
		}
	}
	if b.OnTrial != 0 && elapsed < trialLength {
		return
	}
	// What the trial has cost is saved up from the room that the other probes leave.
	const leastRoom = 0.1
	room := max(b.limit-used.without(b.Shed), leastRoom*b.limit)
	repaid := time.Duration((used.without(0) - used.without(b.Shed)) * float64(elapsed) / room)
	b.Shed = b.Out() | used.exclude(b.limit, comeBackAt, b.OnTrial, b.Out())
	b.even = now
	b.rest(now, repaid)
}

// rest ends any trial, and sets the time of the next.
func (b *Budget) rest(now reading, atLeast time.Duration) {
	b.OnTrial, b.trial, b.changed = 0, reading{}, now.at
	if b.Shed != 0 {
		b.pause = min(max(2*b.pause, firstPause), longestPause)
		b.nextTrial = now.at + max(b.pause*b.slowness, atLeast)
	}
}

// GiveUpTrial ends a trial whose probes could not be put in.
func (b *Budget) GiveUpTrial() { b.OnTrial, b.trial = 0, reading{} }
