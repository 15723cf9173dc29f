package analyze

import (
	"cmp"
	"time"

	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/text"
)

const (
	maxGapLines = 128
	// shortGap is above what a GPU takes between two kernels that are both queued.
	shortGap = int64(20 * time.Microsecond)
)

// The causes of a late arrival and of an idle GPU.
const (
	causeGC        = "gc"
	causeLoader    = "dataloader"
	causeMigration = "migration"
	causeHost      = "host"
	causeKernel    = "slow_kernel"
	causeUnknown   = "unknown"
	causeQueued    = "queued"
	causeShort     = "short_gaps"
)

// gaps are the times at which a GPU had no work.
type gaps struct {
	firstBusy int64
	// drainedAt is when the current gap began, and the rest is how things stood then.
	drainedAt int64
	atDrain   tally
	syncStack []string
	lines     map[gapKey]*gapTotals
}

type gapKey struct {
	cause string
	// line made the call that ended the gap, or ran in it. sync is the line that had waited for the GPU to drain.
	line, sync string
}

type gapTotals struct {
	count       uint64
	nanoseconds int64
	stack       []string
	worst       moments
}

// noteDrain must see each start before its span is added, since a cover cannot look back.
func (t *timeline) noteDrain(now int64) {
	if drained := t.busy.until; now > drained && t.drainedAt != drained {
		t.drainedAt, t.atDrain, t.syncStack = drained, t.tally(drained, false), nil
		if t.of[waiting].until >= drained {
			t.syncStack = t.stacks[waiting]
		}
	}
}

func (t *timeline) endGap(next *span) {
	start, length := t.busy.until, next.start-t.busy.until
	if length <= 0 {
		return
	}
	key, stack := t.explainGap(next, length)
	if t.lines == nil {
		t.lines = map[gapKey]*gapTotals{}
	}
	if t.lines[key] == nil && len(t.lines) >= maxGapLines {
		key, stack = gapKey{cause: key.cause}, nil
	}
	totals := t.lines[key]
	if totals == nil {
		totals = &gapTotals{stack: stack}
		t.lines[key] = totals
	}
	totals.count++
	totals.nanoseconds += length
	totals.worst.add(finding.Moment{Start: start, Duration: length})
}

func (t *timeline) explainGap(next *span, length int64) (gapKey, []string) {
	if length < shortGap {
		return gapKey{cause: causeShort}, nil
	}
	during := t.tally(next.start, false).minus(t.atDrain)
	key, stack := gapKey{cause: causeHost, sync: text.UserFrame(t.syncStack)}, next.stack
	switch half := length / 2; {
	case during.migrating > half:
		key = gapKey{cause: causeMigration}
	case next.start-next.called > half && next.called < next.start:
		key = gapKey{cause: causeQueued}
	case during.collecting > half:
		key, stack = gapKey{cause: causeGC}, t.stacks[collecting]
	case during.loading > half:
		key, stack = gapKey{cause: causeLoader}, t.stacks[loading]
	}
	key.line = text.UserFrame(stack)
	return key, stack
}

// worstGap returns the line that left the GPU without work for longest, for one cause or for any.
func (g *gaps) worstGap(cause string) (worst gapKey, totals *gapTotals) {
	for key, t := range g.lines {
		if key.cause != cause && (cause != "" || key.cause == causeShort) {
			continue
		}
		if totals == nil || cmp.Or(cmp.Compare(t.nanoseconds, totals.nanoseconds), key.compare(worst)) > 0 {
			worst, totals = key, t
		}
	}
	return worst, totals
}

func (k gapKey) compare(other gapKey) int {
	return cmp.Or(cmp.Compare(k.cause, other.cause), cmp.Compare(k.line, other.line), cmp.Compare(k.sync, other.sync))
}

// String says what went on in such gaps, as in "the host was busy between train.py:31 and train.py:20".
func (k gapKey) String() string {
	at := place(k.line)
	switch k.cause {
	case causeGC:
		return text.Join(" at ", "Python's garbage collector ran", at)
	case causeLoader:
		return text.Join(" at ", "the host waited for the DataLoader", at)
	case causeMigration:
		return "the driver migrated pages or held the queues"
	case causeQueued:
		return text.Join(" at ", "work was queued, and waited for something else", at)
	case causeShort:
		return "gaps of under " + text.Duration(shortGap)
	}
	if sync := place(k.sync); sync != "" && at != "" {
		return "the host was busy between its wait at " + sync + " and its next call at " + at
	}
	return text.Join(" before its call at ", "the host was busy", at)
}

// place names only a Python line. A native caller is mostly the runtime library.
func place(frame string) string { return text.Valid(text.Place(frame)) }
