package summary

import (
	"cmp"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/text"
)

// leastHostStall keeps one pause in a very short trace from being a finding.
const leastHostStall = int64(100 * time.Millisecond)

// A hostCause is something other than the GPU that holds up a rank's Python.
type hostCause struct {
	kind, label, where, unit, cure string
	// large is the share of a rank's time from which it is a finding.
	large float64
}

var (
	gcCause = hostCause{
		"gc", "Python GC", "in Python's garbage collector", "collection",
		"call gc.freeze() after start-up, or gc.disable() and collect on all ranks at the same step", 0.05,
	}
	loaderCause = hostCause{
		"dataloader", "DataLoader", "in the DataLoader", "span",
		"raise num_workers or prefetch_factor, or make a sample cheaper to load", 0.10,
	}
)

type hostTotals struct {
	Count    uint64 `json:"count"`
	Sampled  uint64 `json:"sampled,omitzero"`
	Duration int64  `json:"host_duration_ns"`
	Longest  int64  `json:"longest_ns"`
	// These are summed over the collections that have them.
	Collected     *uint64   `json:"collected,omitempty"`
	Uncollectable *uint64   `json:"uncollectable,omitempty"`
	Lines         hostLines `json:"lines"`
	// stack and moment are those of the longest.
	stack  []string
	moment finding.Moment
}

// A hostReport sums one cause over the ranks. Data workers collect too, but no GPU waits for that.
type hostReport struct {
	hostTotals
	Share *float64 `json:"share,omitempty"`

	cause hostCause
	// worst has the largest share, and heavy are all whose share is large.
	worst       finding.Identity
	worstTotals *hostTotals
	worstShare  float64
	heavy       finding.Who
}

func (t *hostTotals) add(e *event.Event) {
	one := hostTotals{Count: 1, Duration: e.HostDuration.Value, Longest: e.HostDuration.Value, stack: e.Stack, Lines: hostLines{hostLineOf(e)}}
	one.moment = finding.Moment{Process: e.Process, Start: e.Time, Duration: e.HostDuration.Value}
	if e.Sampled {
		one.Sampled = 1
	}
	if c := e.Collection; c != nil {
		one.Collected, one.Uncollectable = c.Collected.Pointer(), c.Uncollectable.Pointer()
	}
	t.merge(&one)
}

func (t *hostTotals) merge(u *hostTotals) {
	t.Count += u.Count
	t.Sampled += u.Sampled
	t.Duration += u.Duration
	if u.Longest >= t.Longest {
		t.Longest, t.stack, t.moment = u.Longest, u.stack, u.moment
	}
	for _, l := range u.Lines {
		t.Lines.add(l)
	}
	t.Collected, t.Uncollectable = sum(t.Collected, u.Collected), sum(t.Uncollectable, u.Uncollectable)
}

func sum(a, b *uint64) *uint64 {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return new(*a + *b)
}

func (r *report) addHost(processes []*process, rankTime int64) {
	r.GC = r.sumHost(gcCause, processes, rankTime, func(p *process) *hostTotals { return &p.gc })
	r.Loader = r.sumHost(loaderCause, processes, rankTime, func(p *process) *hostTotals { return &p.loader })
}

func (r *report) sumHost(cause hostCause, processes []*process, rankTime int64, of func(*process) *hostTotals) *hostReport {
	h := &hostReport{cause: cause}
	for _, p := range processes {
		t := of(p)
		if p.calls == 0 || t.Count == 0 {
			continue
		}
		t.Lines.sort()
		h.merge(t)
		part := float64(t.Duration) / float64(max(r.tracedTime(p), 1))
		if part >= h.worstShare {
			h.worst, h.worstTotals, h.worstShare = p.identity(), t, part
		}
		if part >= cause.large && t.Duration >= leastHostStall {
			h.heavy.Add(p.identity())
		}
	}
	if h.Count == 0 {
		return nil
	}
	h.Lines.sort()
	h.Share = share(event.Some(h.Duration), rankTime)
	return h
}

// time says "1.20 s", or "~1.2 s (sampled)".
func (t *hostTotals) time() string {
	if t.Sampled > 0 {
		return "~" + rounded(t.Duration, 2) + " (sampled)"
	}
	return text.Duration(t.Duration)
}

func (t *hostTotals) nanoseconds() *int64 {
	return event.Optional[int64]{Value: t.Duration, OK: t.Count > 0}.Pointer()
}

// isLarge reports whether there is a finding.
func (h *hostReport) isLarge() bool { return h != nil && h.heavy.String() != "" }

// hostReports returns the worse first. Either may be nil.
func (r *report) hostReports() []*hostReport {
	if r.GC != nil && r.Loader != nil && r.Loader.worstShare > r.GC.worstShare {
		return []*hostReport{r.Loader, r.GC}
	}
	return []*hostReport{r.GC, r.Loader}
}

func (r *report) hostFindings() (findings []finding.Finding) {
	for _, h := range r.hostReports() {
		if h.isLarge() {
			message := h.worst.String() + " spent " + text.Percent(h.worstShare) + " of its time " + h.cause.where + ": " +
				h.worstTotals.time() + " in " + text.Plural(h.worstTotals.Count, h.cause.unit)
			message = text.Join("; ", message, h.worstTotals.places(h.cause.unit))
			findings = append(findings, finding.Finding{
				Kind: h.cause.kind, Message: message, Cure: h.cure(), Who: h.heavy, Stack: text.ValidFrames(h.worstTotals.stack),
				Timing: finding.OnHost, Moments: []finding.Moment{h.worstTotals.moment},
			})
		}
	}
	return findings
}

// hostRemarks writes those that are findings, or else those that are not.
func (v *view) hostRemarks(large bool) {
	for _, h := range v.hostReports() {
		if h != nil && h.isLarge() == large {
			v.Labelled(h.cause.label, v.hostRemark(h))
		}
	}
}

func (v *view) hostRemark(h *hostReport) string {
	places := h.places(h.cause.unit)
	remark := text.Join(", ", h.time()+" in "+text.Plural(h.Count, h.cause.unit), "longest "+h.longest())
	if h.Share != nil {
		remark += ": " + percent(h.Share) + " of traced time"
	}
	if !h.isLarge() {
		return text.Sentence(text.Join("; ", remark, places))
	}
	if len(v.Ranks) > 1 && text.Percent(h.worstShare) != percent(h.Share) {
		remark += ", and " + text.Percent(h.worstShare) + " on " + h.worst.String()
	}
	return text.WithCure(text.Join("; ", remark, places), h.cure())
}

func (t *hostTotals) longest() string {
	if t.Sampled > 0 {
		return "~" + rounded(t.Longest, 2)
	}
	return text.Duration(t.Longest)
}
