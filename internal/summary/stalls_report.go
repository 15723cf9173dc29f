package summary

import (
	"cmp"
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/stall"
	"github.com/gtrace/gtrace/internal/text"
)

// A GPU's stalls are a finding once they reach both of these.
const (
	largeStall      = int64(10 * time.Millisecond)
	largeStallShare = 0.05
)

// maxOtherGPUs is how many GPUs a finding describes after the worst.
const maxOtherGPUs = 3

type stallReport struct {
	finding.Identity
	GPU     string   `json:"gpu,omitempty"`
	Stalled int64    `json:"stall_ns"`
	AtLeast bool     `json:"at_least,omitzero"`
	Share   *float64 `json:"share,omitempty"`
	Cause   string   `json:"main_cause"`
	ToGPU   uint64   `json:"bytes_to_gpu,omitzero"`
	ToHost  uint64   `json:"bytes_to_host,omitzero"`

	Unfinished      int64  `json:"unfinished_ns,omitzero"`
	UnfinishedCause string `json:"unfinished_cause,omitempty"`

	causes stall.Causes
	open   stall.Open
}

func (r *report) addStalls(s *Summary) {
	r.UnlistedStalls = s.stalls.unlisted
	for _, g := range s.stalls.inOrder {
		if len(g.causes) == 0 {
			continue
		}
		g.causes.Sort()
		r.Stalls = append(r.Stalls, stallReport{
			Identity: g.process.identity(), GPU: text.Valid(g.gpu), Stalled: g.stalled.Total(), AtLeast: !g.stalled.Exact(),
			Share: share(event.Some(g.stalled.Total()), cmp.Or(g.process.traced.Value, r.Duration)),
			Cause: text.Valid(g.causes[0].String()), ToGPU: g.toGPU, ToHost: g.toHost, causes: g.causes,
			Unfinished: g.open.Nanoseconds, UnfinishedCause: text.Valid(g.open.Cause.String()), open: g.open,
		})
	}
	slices.SortStableFunc(r.Stalls, func(a, b stallReport) int { return descending(a.Stalled, b.Stalled) })
}

func (s stallReport) large() bool {
	return s.Stalled >= largeStall && s.Share != nil && *s.Share >= largeStallShare
}

func (s stallReport) String() string {
	duration := text.Duration(s.Stalled)
	if s.AtLeast {
		duration = "at least " + duration
	}
	if s.Share != nil {
		duration += " (" + text.Percent(*s.Share) + " of the traced time)"
	}
	var toGPU, toHost string
	if s.ToGPU > 0 {
		toGPU = text.Size(s.ToGPU) + " to the GPU"
	}
	if s.ToHost > 0 {
		toHost = text.Size(s.ToHost) + " to the host"
	}
	message := "the driver stalled " + s.whom() + " for " + duration + ", mostly by " + s.Cause
	if s.open.Matters(s.Stalled) {
		message += "; the GPU was " + text.Valid(s.open.String()) + " (the driver may have dropped it)"
	}
	return text.Join("; it migrated ", message, text.Join(" and ", toGPU, toHost))
}

func (s stallReport) whom() string {
	return text.Join(" on ", s.Identity.String(), cmp.Or(gpuNames(s.GPU), "a GPU"))
}

// alsoStalled describes the first few briefly, and counts the rest.
func alsoStalled(others []stallReport) string {
	var parts []string
	for _, s := range others[:min(len(others), maxOtherGPUs)] {
		cause := s.Cause
		if s.open.Matters(s.Stalled) {
			cause = text.Valid(s.open.String())
		}
		parts = append(parts, s.whom()+" for "+text.Duration(s.Stalled)+" ("+cause+")")
	}
	if rest := len(others) - len(parts); rest > 0 {
		parts = append(parts, "and "+text.Plural(uint64(rest), "more GPU")+" for over "+text.Percent(largeStallShare))
	}
	return text.Join(", ", parts...)
}

func (s stallReport) cure() string {
	main := s.causes[0]
	pulledBack := slices.ContainsFunc(s.causes, func(t stall.Total) bool { return t.Trigger == "cpu_fault" && 2*t.Bytes >= s.ToGPU })
	switch {
	case main.Trigger == "ttm" || main.Trigger == "ttm_eviction":
		return "the GPU's memory is full; use less, or run fewer processes on it"
	case main.Trigger == "userptr" || main.Trigger == "svm":
		return "host memory that the GPU uses was moved or unmapped; keep such buffers alive, and try kernel.numa_balancing=0"
	case main.Name == event.QueueEviction || main.Trigger == "prefetch":
		return ""
	case pulledBack:
		return "host and GPU take turns at the same managed memory; keep the host off it, or prefetch it whole (hipMemPrefetchAsync)"
	default:
		return "prefetch managed memory (hipMemPrefetchAsync), or allocate it on the GPU"
	}
}

// stallFindings returns at most one, which describes the worst GPU and names all that stalled long.
func (r *report) stallFindings() []finding.Finding {
	large := slices.DeleteFunc(slices.Clone(r.Stalls), func(s stallReport) bool { return !s.large() })
	if len(large) == 0 {
		return nil
	}
	f := finding.Finding{Kind: "stall", Message: text.Join("; it also stalled ", large[0].String(), alsoStalled(large[1:])), Cure: large[0].cure()}
	for _, s := range large {
		f.Add(s.Identity)
		if s.GPU != "" {
			f.GPUs = append(f.GPUs, s.GPU)
		}
	}
	slices.Sort(f.GPUs)
	f.GPUs = slices.Compact(f.GPUs)
	return []finding.Finding{f}
}

func (v *view) stallRemarks() []string {
	if len(v.Stalls) == 0 {
		return nil
	}
	remark := text.Capitalized(text.Sentence(v.Stalls[0].String()))
	if large := v.stallFindings(); large != nil {
		remark = text.WithCure(text.Capitalized(large[0].Message), large[0].Cure)
	}
	if v.UnlistedStalls > 0 {
		remark += " The table of GPUs is full, and lacks " + text.Plural(v.UnlistedStalls, "stall") + "."
	}
	if len(v.Kernels) == 0 {
		return []string{remark}
	}
	worst := slices.MaxFunc(v.Kernels, func(a, b kernelReport) int { return cmp.Compare(a.InStalls, b.InStalls) })
	if worst.InStalls == 0 {
		return []string{remark}
	}
	return []string{remark, "Stalls overlapped " + nameInRemark(worst.Name) + " most: " + worst.timeInStalls() + "."}
}

// timeInStalls is an estimate where the kernel's own times are.
func (k kernelReport) timeInStalls() string {
	if k.InStalls > 0 && k.Observed.Spans > 0 {
		return "~" + rounded(k.InStalls, k.Observed.digits())
	}
	return unlessZero(k.InStalls, text.Duration)
}
