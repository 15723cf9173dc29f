package summary

import (
	"slices"
	"strconv"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/text"
)

// headShownAfter keeps the kernel that merely ran as the trace ended out of the text.
const headShownAfter = int64(time.Second)

// A headReport is the kernel or barrier that held up its queue when the trace ended.
type headReport struct {
	finding.Identity
	GPU      string   `json:"gpu,omitempty"`
	Queue    uint64   `json:"queue"`
	Name     string   `json:"name,omitempty"`
	Duration int64    `json:"duration_ns"`
	Stack    []string `json:"stack,omitempty"`
}

// A queueHead keeps its process, whose rank may become known later.
type queueHead struct {
	headReport
	process *process
}

func (s *Summary) addHead(e *event.Event, p *process) {
	head := headReport{GPU: text.Valid(e.GPU), Queue: e.Packet.Queue, Name: text.Valid(e.Name), Duration: e.Span.Duration}
	for _, frame := range e.Stack {
		head.Stack = append(head.Stack, text.Valid(frame))
	}
	if s.heads = append(s.heads, queueHead{head, p}); len(s.heads) == 2*maxUnfinished {
		s.keepLongestHeads()
	}
}

func (s *Summary) keepLongestHeads() {
	slices.SortStableFunc(s.heads, func(a, b queueHead) int { return descending(a.Duration, b.Duration) })
	s.heads = s.heads[:min(len(s.heads), maxUnfinished)]
}

func (r *report) addHeads(s *Summary) {
	s.keepLongestHeads()
	for _, head := range s.heads {
		head.Identity = head.process.identity()
		r.Heads = append(r.Heads, head.headReport)
	}
}

// A headGroup is the queues that one kernel held up, longest first.
type headGroup []headReport

func (r *report) headGroups(atLeast int64) (groups []headGroup) {
	byName := map[string]int{}
	for _, head := range r.Heads {
		if head.Duration < atLeast {
			break
		}
		i, seen := byName[head.Name]
		if !seen {
			i, groups = len(groups), append(groups, nil)
			byName[head.Name] = i
		}
		groups[i] = append(groups[i], head)
	}
	return groups
}

func (g headGroup) who() (w finding.Who) {
	for _, head := range g {
		w.Add(head.Identity)
	}
	return w
}

func (g headGroup) String() string {
	first := g[0]
	queue := text.Join(" of ", "queue "+strconv.FormatUint(first.Queue, 10), gpuNames(first.GPU))
	s := "`" + nameInRemark(first.Name) + "` had been at the head of " + text.Join(" in ", queue, first.String()) +
		" for " + text.Duration(first.Duration) + " when tracing ended"
	if others := g[1:]; len(others) > 0 {
		s += ", and of " + text.Join(" in ", text.Plural(uint64(len(others)), "more queue"), others.who().String())
	}
	return s
}

func (r *report) headFindings() (findings []finding.Finding) {
	for _, g := range r.headGroups(blockedAfter) {
		f := finding.Finding{Kind: "unfinished", Message: g.String(), Who: g.who(), Stack: g[0].Stack}
		for _, head := range g {
			if head.GPU != "" {
				f.GPUs = append(f.GPUs, head.GPU)
			}
		}
		slices.Sort(f.GPUs)
		f.GPUs = slices.Compact(f.GPUs)
		findings = append(findings, f)
	}
	return findings
}

func (v *view) headRemarks() (remarks []string) {
	for _, g := range v.headGroups(headShownAfter) {
		remarks = append(remarks, text.Sentence(g.String()))
	}
	return v.first(min(v.remarks, v.rows), remarks)
}
