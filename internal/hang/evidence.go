package hang

import (
	"fmt"
	"slices"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/text"
)

// ncclResults follows ncclResult_t.
var ncclResults = []string{
	1: "an unhandled CUDA error", 2: "a system error", 3: "an internal error", 4: "an invalid argument", 5: "invalid usage",
	6: "a remote error",
}

// blocked returns the ranks that stand still and wait, or have issued what another has not.
func (j *job) blocked(except processes) processes {
	blamed := setOf(except)
	return filter(j.processes, func(p *process) bool { return !p.moved && !blamed[p] && (p.waits() || p.ahead()) })
}

// complete adds what every finding has. It takes those that this finding blames, and those that others do.
func (j *job) complete(f finding.Finding, culprits processes, others ...*process) finding.Finding {
	blocked := j.blocked(slices.Concat(culprits, others))
	if len(blocked) > 0 {
		f.Blocked = new(who(blocked))
	}
	marked := culprits
	if len(culprits) > 0 {
		f.Who = who(culprits)
	} else if marked = blocked; len(marked) == 0 {
		marked = j.processes
	}
	if len(culprits) > 0 && f.Cause == NeverArrived && culprits[0].stopped() {
		f.Cure = "let it go on: detach its debugger, or send it SIGCONT"
	}
	if f.Cause != Died {
		f.Stack = marked[0].frames()
	}
	for _, p := range marked[:min(len(marked), maxEvidence)] {
		f.Moments = append(f.Moments, finding.Moment{Process: p.Process, Start: p.since, Duration: p.watched})
	}
	for _, p := range culprits[:min(len(culprits), maxEvidence)] {
		f.Evidence = append(f.Evidence, p.evidence())
	}
	blamed := setOf(slices.Concat(culprits, others))
	f.Evidence = slices.Concat(f.Evidence,
		whereabouts(filter(j.still(), func(p *process) bool { return p.onHost() && !blamed[p] })),
		whereabouts(filter(blocked, func(p *process) bool { return !p.onHost() })))
	f.Evidence = append(f.Evidence, j.troubles()...)
	if len(j.missing) > 0 && f.Cause != NotCaptured {
		f.Evidence = append(f.Evidence, text.Capitalized(j.missingRanks())+" not captured")
	}
	f.Timing = finding.OnHost
	f.Evidence = append(f.Evidence, fmt.Sprintf("These ranks issued nothing in the %s for which they were watched; "+
		"a step or a pause that takes longer looks the same, and -d watches for longer", text.Duration(shortest(j.still()))))
	return f
}

func whereabouts(all processes) (lines []string) {
	groups := groupBy(all, (*process).doing)
	for _, group := range groups[:min(len(groups), maxEvidence)] {
		lines = append(lines, fmt.Sprintf("%s %s %s", text.Capitalized(processes(group).String()), agree(len(group), "is", "are"), group[0].doing()))
	}
	return lines
}

func (p *process) evidence() string {
	line := fmt.Sprintf("%s is %s", text.Capitalized(p.String()), p.address())
	if !p.WorldRank.OK {
		line = text.Capitalized(p.address()) + " has no rank"
	}
	switch t := p.lead; {
	case t.ThreadState == nil:
	case t.Asleep:
		line += fmt.Sprintf("; its thread %d did not run during the watch", t.id)
	case t.moved:
		line += fmt.Sprintf("; its thread %d is still at work, in more than one place", t.id)
	}
	return line
}

// troubles lists what NCCL itself has found wrong.
func (j *job) troubles() (lines []string) {
	var troubled []*member
	for _, p := range j.processes {
		troubled = append(troubled, filter(p.members, func(m *member) bool { return m.trouble() != "" })...)
	}
	groups := groupBy(troubled, (*member).trouble)
	for _, group := range groups[:min(len(groups), maxEvidence)] {
		lines = append(lines, fmt.Sprintf("A communicator of %s %s", processesOf(group), group[0].trouble()))
	}
	return lines
}

func (m *member) trouble() string {
	switch code := m.failure.Value; {
	case m.failure.OK && code > 0 && code < int64(len(ncclResults)):
		return "has met " + ncclResults[code]
	case m.failure.OK:
		return fmt.Sprintf("has met NCCL's error %d", code)
	case m.Phase == event.Aborted:
		return "has been aborted"
	case m.Phase == event.Starting:
		return "is still being set up"
	case m.Phase == event.Ending:
		return "is being destroyed"
	case m.ProxyOps.Value > 0:
		return "has operations that NCCL's network thread has not finished"
	}
	return ""
}
