package hang

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/text"
)

// maxListed bounds each of a Report's lists.
const maxListed = 256

// The values of Report.Verdict, from best to worst.
const (
	// Running jobs issue work.
	Running = "running"
	// Idle ones issue none, and wait for no GPU.
	Idle = "idle"
	// Unclear ones have no finding, and a remark that says what looks wrong.
	Unclear = "unclear"
	Stuck   = "stuck"
)

// A Report has strings that are text.Valid. Its JSON fields may be added to, never renamed.
type Report struct {
	Verdict string `json:"verdict"`
	// Findings has the worst first.
	Findings []finding.Finding `json:"findings"`
	Remarks  []string          `json:"remarks,omitempty"`

	Processes int `json:"processes"`
	Hosts     int `json:"hosts"`
	// Watched is the shortest time for which a process was.
	Watched     int64        `json:"watched_ns"`
	NotCaptured *finding.Who `json:"not_captured,omitempty"`

	Communicators []Communicator `json:"communicators,omitempty"`
	// Stacks has the rarest first, and the ranks' other threads last.
	Stacks []Stack `json:"stacks,omitempty"`
	Queues []Queue `json:"queues,omitempty"`
	Notes  []Note  `json:"notes,omitempty"`
}

// A Communicator says how far its ranks have got.
type Communicator struct {
	Comm     string     `json:"comm,omitempty"`
	Name     string     `json:"comm_name,omitempty"`
	Size     int        `json:"nranks"`
	Captured int        `json:"captured"`
	Progress []Progress `json:"progress"`
}

// Progress is that of some ranks that have issued the same collectives.
type Progress struct {
	finding.Who
	// Issued counts by type. Total stands in where NCCL does not, and both are absent for a stripped build.
	Issued map[string]uint64 `json:"issued,omitempty"`
	Total  *uint64           `json:"issued_total,omitempty"`
	Moved  bool              `json:"moved,omitempty"`

	text string
}

// A Stack is the threads that are in the same place.
type Stack struct {
	finding.Who
	// Other marks threads beside the one that speaks for each process.
	Other   bool     `json:"other_thread,omitempty"`
	Doing   string   `json:"doing"`
	Waiting bool     `json:"gpu_wait,omitempty"`
	Stack   []string `json:"stack,omitempty"`
}

// A Queue is one of an AMD GPU's that has packets pending.
type Queue struct {
	finding.Identity
	GPU     string   `json:"gpu,omitempty"`
	ID      uint64   `json:"queue"`
	Next    uint64   `json:"packet"`
	Pending uint64   `json:"pending"`
	Packets []string `json:"packets,omitempty"`
	Moved   bool     `json:"moved,omitempty"`
}

// A Note says what could not be read of some processes.
type Note struct {
	finding.Who
	Code    string `json:"code"`
	Message string `json:"message"`
	Cure    string `json:"cure,omitempty"`
}

// Report judges what has been added so far.
func (v *Verdict) Report() *Report {
	r := &Report{Verdict: Idle, Findings: []finding.Finding{}, Processes: len(v.processes)}
	var all processes
	var comms []*comm
	var missing []int
	jobs, aside := v.jobs()
	if slices.SortFunc(aside, byRank); len(aside) > 0 {
		r.Remarks = append(r.Remarks, fmt.Sprintf("more than one process was captured as %s, and only the latest counts; %s is among those set aside: "+
			"keep the snapshots of each run apart", aside, aside[0].address()))
	}
	for _, j := range jobs {
		if len(r.Findings) < maxListed {
			r.Findings = append(r.Findings, j.judge()...)
		}
		r.Remarks, all, comms = append(r.Remarks, j.remarks...), append(all, j.processes...), append(comms, j.comms...)
		missing = append(missing, j.missing...)
	}
	if v.leftOut > 0 {
		r.Remarks = append(r.Remarks, fmt.Sprintf("%s did not fit, and are taken as not captured", text.Plural(uint64(v.leftOut), "process")))
	}
	if slices.Sort(missing); len(missing) > 0 {
		r.NotCaptured = &finding.Who{Ranks: slices.Compact(missing)}
	}
	slices.SortFunc(all, byRank)
	r.conclude(all)
	r.listComms(comms)
	r.listStacks(all)
	r.listQueues(all)
	r.listNotes(all)
	return r
}

func listed[T any](all []T) []T { return all[:min(len(all), maxListed)] }

func (r *Report) conclude(all processes) {
	order := []string{Died, DifferentCollectives, DifferentOrder, NeverArrived, WaitsForGPU, NoneFinished, NotCaptured}
	slices.SortStableFunc(r.Findings, func(a, b finding.Finding) int { return slices.Index(order, a.Cause) - slices.Index(order, b.Cause) })
	r.Remarks, r.Hosts = listed(r.Remarks), len(groupBy(all, func(p *process) string { return p.ID.Host }))
	if len(all) > 0 {
		r.Watched = shortest(all)
	}
	switch {
	case len(r.Findings) > 0:
		r.Verdict = Stuck
	case len(r.Remarks) > 0:
		r.Verdict = Unclear
	case slices.ContainsFunc(all, func(p *process) bool { return p.moved || p.lead.moved }):
		r.Verdict = Running
	}
}

// listComms puts first those whose ranks differ.
func (r *Report) listComms(comms []*comm) {
	slices.SortStableFunc(comms, func(a, b *comm) int {
		return cmp.Or(cmp.Compare(min(max(len(b.levels), 1), 2), min(max(len(a.levels), 1), 2)), cmp.Compare(b.size, a.size))
	})
	type reading struct {
		issued event.Optional[event.Counts]
		total  event.Optional[uint64]
		moved  bool
	}
	for _, c := range listed(comms) {
		out := Communicator{Comm: c.hash(), Name: c.name(), Size: c.size, Captured: len(c.members)}
		groups := groupBy(c.members, func(m *member) reading { return reading{m.Issued, m.Total, m.process.moved} })
		slices.SortStableFunc(groups, byCounts)
		for _, group := range listed(groups) {
			out.Progress = append(out.Progress, progressOf(group))
		}
		r.Communicators = append(r.Communicators, out)
	}
}

func progressOf(group []*member) Progress {
	m := group[0]
	p := Progress{Who: who(processesOf(group)), Total: m.Total.Pointer(), Moved: m.process.moved, text: "unknown"}
	if m.Issued.OK {
		p.Issued = map[string]uint64{}
		for i, n := range m.Issued.Value {
			p.Issued[event.Counted[i]] = n
		}
	}
	if m.Issued.OK || m.Total.OK {
		p.text = (&comm{typed: m.Issued.OK}).describe(m.counts())
	}
	return p
}

func (r *Report) listStacks(all processes) {
	type place struct {
		stack *stack
		call  string
		other bool
	}
	type sighting struct {
		place
		thread  thread
		process *process
	}
	var sightings []sighting
	for _, p := range all {
		for i, t := range append([]thread{p.lead}, p.others...) {
			if t.ThreadState != nil {
				sightings = append(sightings, sighting{place{t.stack, t.call(), i > 0}, t, p})
			}
		}
	}
	groups := groupBy(sightings, func(s sighting) place { return s.place })
	slices.SortStableFunc(groups, func(a, b []sighting) int {
		if a[0].other != b[0].other && a[0].other {
			return 1
		} else if a[0].other != b[0].other {
			return -1
		}
		return len(a) - len(b)
	})
	for _, group := range listed(groups) {
		t := group[0].thread
		s := Stack{Other: group[0].other, Doing: t.doing(), Waiting: t.waits(), Stack: t.stack.frames}
		for _, one := range group {
			s.Add(finding.Identify(one.process.Process))
		}
		r.Stacks = append(r.Stacks, s)
	}
}

func (r *Report) listQueues(all processes) {
	for _, p := range all {
		for _, q := range p.queues {
			if q.Pending > 0 && len(r.Queues) < maxListed {
				r.Queues = append(r.Queues, Queue{finding.Identify(p.Process), text.Valid(q.gpu), q.ID, q.Next, q.Pending, text.ValidFrames(q.Packets), q.moved})
			}
		}
	}
}

func (r *Report) listNotes(all processes) {
	places := map[note]int{}
	for _, p := range all {
		for _, n := range p.notes {
			if _, known := places[n]; !known && len(r.Notes) < maxListed {
				places[n] = len(r.Notes)
				r.Notes = append(r.Notes, Note{Code: text.Valid(n.code), Message: text.Valid(n.message), Cure: text.Valid(n.cure)})
			}
			if i, known := places[n]; known {
				r.Notes[i].Add(finding.Identify(p.Process))
			}
		}
	}
}
