package oa

import (
	"maps"
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/internal/event"
)

const (
	// longestRun is the length at which a run is cut.
	longestRun = time.Second
	// maxContexts is how many get zero samples at a time. It is far above those of a busy desktop.
	maxContexts = 1 << 10
)

// A loss is a reason why the time between two reports is nobody's.
type loss struct{ name, message, cure string }

var (
	lossOfReports = loss{"OA reports lost", "the GPU failed to write some reports", "record with a longer --perf-period"}
	lossOfBuffer  = loss{"OA buffer lost", "the kernel's buffer of reports overflowed", "record with a longer --perf-period, or to a faster disk"}
	lossOfWraps   = loss{"OA reports far apart", "two reports are so far apart that counters may have wrapped twice", "record with a --perf-period under 2 s"}
	lossOfFile    = loss{"damaged recording", "part of the recording is damaged", "copy it again from where it was recorded"}
)

// A timeline makes events of reports: samples for each run of one context, and zeros between its runs.
type timeline struct {
	device Device
	events []event.Event
	// samples is kept for its room.
	samples []counter.Sample

	// The latest clock pair, and the ticks from it to the last report, if that came after it.
	pairTime  int64
	pairTicks uint32
	ticks     event.Optional[int64]

	// last is the latest report, and now its time. hasLast says that nothing has been lost since.
	last    report
	hasLast bool
	now     int64
	// lost is set from a loss until there are two adjacent reports again.
	lost      *loss
	lostSince int64

	run      Totals
	runStart int64
	anyRun   bool
	// covered is what all runs add up to.
	covered Totals
	// sampled is where each context's samples end, and base where those of a new one begin.
	sampled map[Context]mark
	base    mark
}

// A mark is a time between two runs, and what had been covered by then.
type mark struct {
	time          int64
	ticks, clocks uint64
}

func (t *timeline) mark() mark { return mark{t.runStart, t.covered.Ticks, t.covered.Clocks} }

func (t *timeline) setClock(pair []byte) {
	t.pairTime, t.pairTicks = int64(little.Uint64(pair[headerSize:])), little.Uint32(pair[headerSize+8:])
	t.ticks.OK = false
}

// sincePair is signed, since a report may be read some time after it was made.
func (t *timeline) sincePair(timestamp uint32) int64 { return int64(int32(timestamp - t.pairTicks)) }

func (t *timeline) timeOf(ticks int64) int64 {
	return max(t.pairTime+int64(t.device.Duration(ticks)), 1)
}

func (t *timeline) add(next report) {
	if t.hasLast && !t.device.adjacent(&t.last, &next) {
		t.lose(&lossOfWraps)
	}
	if t.ticks.OK {
		// With a sign, the way to a report whose timestamp is wrong and the way back cancel.
		t.ticks.Value += int64(int32(next.timestamp - t.last.timestamp))
	} else {
		t.ticks = event.Some(t.sincePair(next.timestamp))
	}
	// A new clock pair may set the clock back a little, and a track's samples must stay in order.
	now := t.timeOf(t.ticks.Value)
	if !t.hasLast {
		t.last, t.hasLast, t.now = next, true, max(now, t.lostSince)
		return
	}
	if t.lost != nil || t.sampled == nil {
		t.resume()
	}
	t.now = max(now, t.now+1)
	t.run.Add(t.device.between(&t.last, &next))
	if next.context != t.last.context || t.device.Duration(int64(t.run.Ticks)) >= longestRun {
		t.endRun()
	}
	t.last = next
}

func (t *timeline) endRun() {
	if t.run == (Totals{}) {
		return
	}
	context := t.last.context
	if _, known := t.sampled[context]; !known {
		if len(t.sampled) == maxContexts {
			t.fillAll()
			clear(t.sampled)
			t.base = t.mark()
		}
		t.sampled[context] = t.base
	}
	t.fill(context)
	t.emit(t.runStart, context.String(), t.run, t.run)
	t.emit(t.runStart, counter.Global, t.run, t.run)
	t.covered.Add(t.run)
	t.run, t.runStart, t.anyRun = Totals{}, t.now, true
	t.sampled[context] = t.mark()
}

// fill gives a context zeros for the time in which others have run since its last sample.
func (t *timeline) fill(context Context) {
	from := t.sampled[context]
	if others := (Totals{Ticks: t.covered.Ticks - from.ticks, Clocks: t.covered.Clocks - from.clocks}); others.Ticks > 0 {
		t.emit(from.time, context.String(), Totals{}, others)
	}
}

func (t *timeline) fillAll() {
	for _, context := range slices.Sorted(maps.Keys(t.sampled)) {
		t.fill(context)
	}
}

// lose ends all samples at the last report.
func (t *timeline) lose(why *loss) {
	if t.hasLast = false; t.lost == nil {
		t.endRun()
		t.fillAll()
		t.lost, t.lostSince = why, t.now
	}
}

// resume starts all samples anew, at the first report and at the first after a loss.
func (t *timeline) resume() {
	t.stateLoss(t.now)
	t.runStart = t.now
	if t.base = t.mark(); t.sampled == nil {
		t.sampled = map[Context]mark{}
	}
	for context := range t.sampled {
		t.sampled[context] = t.base
	}
}

func (t *timeline) stateLoss(until int64) {
	if t.lost != nil {
		t.events = append(t.events, event.Event{
			Kind: event.KindLost, VGPU: counter.Global, Name: t.lost.name, Time: t.lostSince, HostDuration: event.Some(until - t.lostSince),
			Message: t.lost.message, Cure: t.lost.cure,
		})
		t.lost = nil
	}
}

func (t *timeline) end() {
	if t.lost == nil {
		t.endRun()
		t.fillAll()
	}
	t.stateLoss(max(t.now, t.pairTime))
}

func (t *timeline) emit(start int64, vgpu string, part, whole Totals) {
	t.samples = t.device.AppendSamples(t.samples[:0], "", vgpu, part, whole)
	for _, sample := range t.samples {
		t.events = append(t.events, event.Event{Time: start + int64(sample.Over)})
		counter.FillSample(&t.events[len(t.events)-1], sample)
	}
}

func (t *timeline) note(code, message, cure string) {
	t.events = append(t.events, event.Event{Kind: event.KindNote, Name: code, Time: t.now, Message: message, Cure: cure})
}
