//go:build linux

package tracker

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/internal/text"
	"github.com/gtrace/gtrace/probes/internal/budget"
	"github.com/gtrace/gtrace/probes/internal/kernel"
	"github.com/gtrace/gtrace/probes/internal/library"
	"github.com/gtrace/gtrace/probes/internal/recorder"
)

const (
	// perfEventSlowness spaces the trials out where a group takes seconds to close, and costs the job meanwhile.
	perfEventSlowness = 16
	// restateInterval is for a process that has no hits to restate its shedding with.
	restateInterval = time.Second
)

var errPatched = errors.New("the job has rewritten the code that they were on")

// A Limit bounds what the probes cost each process.
type Limit struct {
	// Overhead is a share of the process's time, or 0 for no limit.
	Overhead float64
	// Warn, if set, is told once if the limit cannot be kept.
	Warn func(message string)
}

// limiter is the Tracker's part in that.
type limiter struct {
	Limit
	warned sync.Once
	shed   atomic.Uint64
}

// An imageLimit is one image's budget, and what the capture has been told of it.
type imageLimit struct {
	*budget.Budget
	due time.Duration
	// closing counts the sets that are on their way out.
	closing atomic.Int64
	// failed says that some probes could not be put back, so no more trials are made.
	failed, noted bool

	told   record.Groups
	toldAt time.Duration
	serial uint64
}

func (t *Tracker) newLimit(entry recorder.Entry) *imageLimit {
	slowness := 1
	if !t.programs.Multi() {
		slowness = perfEventSlowness
	}
	entry.Annotate(new(restater))
	return &imageLimit{Budget: budget.New(t.limiter.Overhead, time.Duration(kernel.Now()), slowness)}
}

// Shed returns the groups that are out of some process.
func (t *Tracker) Shed() record.Groups { return record.Groups(t.limiter.shed.Load()) }

// keepBudgets returns how soon it is to be called again, or 0 if there is no budget to keep.
func (t *Tracker) keepBudgets() (next time.Duration) {
	var limited []*image
	var group errgroup.Group
	group.SetLimit(examiners)
	now := time.Duration(kernel.Now())
	for _, m := range t.members {
		if image := m.image; image != nil && image.limit != nil {
			if limited = append(limited, image); now >= image.limit.due {
				group.Go(func() error { t.keepBudget(image); return nil })
			}
		}
	}
	_ = group.Wait() // each failure is in the capture, as a note
	var shed record.Groups
	for _, image := range limited {
		shed |= image.limit.told
		if next == 0 || image.limit.OnTrial != 0 {
			next = image.limit.interval()
		}
	}
	t.limiter.shed.Store(uint64(shed))
	return next
}

func (l *imageLimit) interval() time.Duration {
	if l.OnTrial != 0 {
		return budget.TrialInterval
	}
	return budget.Interval
}

func (t *Tracker) keepBudget(image *image) {
	l := image.limit
	costs, err := t.programs.Costs(image.Process)
	if err != nil {
		return
	}
	now, wasOut := time.Duration(kernel.Now()), l.Out()
	l.Update(now, costs, !l.failed && l.closing.Load() == 0)
	l.due = now + l.interval()/2
	if back := wasOut &^ l.Out(); back != 0 {
		if err := t.putBack(image, back); err != nil {
			l.failed, wasOut = true, l.Out()
			l.GiveUpTrial()
			if image.space.Alive() {
				t.fail(image.PID, fmt.Errorf("its shed probes cannot be put back: %w", err))
			}
		}
	}
	t.tellShed(image, now)
	t.takeOut(image, l.Out()&^wasOut)
	if l.KeptShare > 0 && !l.noted {
		l.noted = true
		t.noteExcess(image)
	}
}

// tellShed names only the groups of which the process has probes.
func (t *Tracker) tellShed(image *image, now time.Duration) {
	l := image.limit
	var shed record.Groups
	for _, s := range image.sets() {
		shed |= l.Shed & s.group.Set()
	}
	if shed == l.told && (shed == 0 || now-l.toldAt < restateInterval) {
		return
	}
	l.told, l.toldAt = shed, now
	l.serial++
	fields := record.Fields{
		record.ShedGroups: uint64(shed), record.ShedSerial: l.serial, record.ShedLimit: uint64(math.Round(t.limiter.Overhead * 1e6)),
	}
	for in, a := range image.attached {
		if a.probed() && slices.ContainsFunc(in.Probes, func(p library.Probe) bool { return p.Entry != nil && p.Entry.Kind == record.Plan }) {
			fields[record.ShedHasPlans] = 1
		}
	}
	t.recorder.Post(record.Shed, image.Handle, fields, nil)
}

func (t *Tracker) noteExcess(image *image) {
	note := record.NoteInfo{
		Code:    "overhead_above_limit",
		Message: fmt.Sprintf("collectives and the other calls that are always traced cost more than the limit of %.4g%%", t.limiter.Overhead*100),
		Cure:    "raise --max-overhead, or trace for a shorter time",
	}
	t.recorder.Note(image.Handle, note)
	if t.limiter.Warn != nil {
		t.limiter.warned.Do(func() {
			t.limiter.Warn(fmt.Sprintf("%s: %.2g%% in pid %d", text.Capitalized(note.Message), 100*image.limit.KeptShare, image.PID))
		})
	}
}

// A restater repeats a process's last Shed record in each segment, so that a capture can be read from any.
type restater struct {
	fields  record.Fields
	since   int64
	segment uint64
}

// Annotate implements recorder.Annotator.
func (r *restater) Annotate(next record.Record, out recorder.Margin) bool {
	switch {
	case next.Kind() == record.Shed:
		r.fields, r.since = record.Fields{}, next.Time()
		for f := range record.ShedHasPlans + 1 {
			r.fields[f] = next.OrZero(f)
		}
	case r.segment != out.Segment() && next.Source() == record.FromProbes && next.Time() > r.since && r.fields[record.ShedGroups] != 0:
		r.segment = out.Segment()
		out.Write(record.Shed, r.fields, nil)
	}
	return true
}
