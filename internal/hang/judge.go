package hang

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/text"
)

// The kinds of finding.
const (
	Hang     = "hang"
	Mismatch = "mismatch"
)

// The causes of a Hang.
const (
	Died         = "died"
	NeverArrived = "never_arrived"
	NoneFinished = "none_finished"
	WaitsForGPU  = "waits_for_gpu"
	NotCaptured  = "not_captured"
)

// The causes of a Mismatch.
const (
	DifferentCollectives = "different_collectives"
	DifferentOrder       = "different_order"
)

const (
	// maxFindings bounds those of one cause in one job, and maxEvidence the lines of one sort in a finding.
	maxFindings = 8
	maxEvidence = 4
	// minWatch is the shortest watch from which standing still means anything.
	minWatch = int64(500 * time.Millisecond)
)

func (j *job) remark(format string, arguments ...any) {
	j.remarks = append(j.remarks, fmt.Sprintf(format, arguments...))
}

// judge goes from the causes that have the firmest evidence to those that are left when no other fits.
func (j *job) judge() []finding.Finding {
	still := j.still()
	if len(still) == 0 {
		return nil
	}
	if shortest(still) < minWatch {
		j.remark("the watch was too short to tell a hang from a pause")
		return nil
	}
	found := slices.Concat(j.died(), j.mismatches())
	if found = append(found, j.absentees(len(found) > 0)...); len(found) > 0 {
		return found
	}
	waiting := processes(filter(still, (*process).waits))
	stale := processes(filter(still, func(p *process) bool { return !p.behind() && p.has(func(m *member) bool { return m.stale }) }))
	switch lagging := slices.ContainsFunc(still, (*process).behind); {
	case len(still) < len(j.processes):
		if len(waiting) > 0 || lagging {
			j.remark("%s issued nothing while other ranks did: if that lasts, watch for longer with -d", still)
		}
	case len(stale) > 0:
		j.remark("%s had issued fewer collectives than others, but in an earlier snapshot, and may have caught up: "+
			"take the snapshots at the same time", stale)
	case len(waiting) == 0 && !lagging:
		if unknown := processes(filter(still, func(p *process) bool { return !p.onHost() })); len(unknown) > 0 {
			j.remark("nothing was issued, and it could not be told whether %s waited for a GPU", unknown)
		}
	case !lagging && mayRunUncounted(waiting, func(m *member) bool { return m.Graphs }):
		j.remark("%s waited for the GPU at every look, but NCCL does not count the replays of graphs: "+
			"gtrace -p shows whether the job still launches them", waiting)
	case !lagging && mayRunUncounted(waiting, func(m *member) bool { return m.Graphs || m.Windows }):
		j.remark("%s waited for the GPU at every look, but NCCL does not count collectives on symmetric memory: "+
			"gtrace -p shows whether the job still launches them", waiting)
	default:
		return j.judgeWaits(waiting, lagging)
	}
	return nil
}

func shortest(all processes) int64 {
	return slices.MinFunc(all, func(a, b *process) int { return cmp.Compare(a.watched, b.watched) }).watched
}

// mayRunUncounted reports whether the waits could each be one of many. Queues would show that, as would a thread that slept.
func mayRunUncounted(waiting processes, hidesWork func(*member) bool) bool {
	return !slices.ContainsFunc(waiting, func(p *process) bool {
		return p.lead.Asleep || len(p.queues) > 0 || !p.has(hidesWork)
	})
}

// judgeWaits is for a job that stands still, in which the counters show no rank to be held up on its host.
func (j *job) judgeWaits(waiting processes, lagging bool) []finding.Finding {
	// A rank that is behind while it waits may be in a receive from one that stands on its host.
	lagsAllWait := !slices.ContainsFunc(j.processes, func(p *process) bool { return p.behind() && !p.waits() })
	if found := j.bystanders(waiting, lagging); lagsAllWait && len(found) > 0 {
		return found
	}
	if j.partial {
		return j.notCaptured()
	}
	if found := slices.Concat(j.circle(), j.lateOnGPU()); len(found) > 0 {
		return found
	}
	if len(waiting) == 0 {
		j.remark("the ranks have issued different numbers of collectives, and none was seen to wait")
		return nil
	}
	return j.noneFinished(waiting)
}

// bystanders blames the ranks that do not wait where counters cannot speak: NCCL counts no send or receive, and
// no collective whose call is still connecting, and a stripped build shows no count at all.
func (j *job) bystanders(waiting processes, lagging bool) []finding.Finding {
	// One that is ahead may be polling for those that are behind.
	idle := processes(filter(j.processes, func(p *process) bool { return p.onHost() && !p.ahead() }))
	counted := slices.ContainsFunc(j.comms, func(c *comm) bool { return c.counted })
	usesNCCL := len(j.comms) > 0 || slices.ContainsFunc(waiting, func(p *process) bool { return p.inNCCL() || p.hidesComms() })
	if len(idle) == 0 || len(waiting) == 0 || !usesNCCL {
		return nil
	}
	why := "this build of NCCL shows no counts"
	switch {
	case slices.ContainsFunc(waiting, (*process).inNCCL):
		why = "NCCL counts a collective only once its call has connected to the other ranks"
	case lagging:
		why = "every rank that is behind waits for its GPU, and NCCL counts no send or receive"
	case counted && len(idle) > len(waiting):
		return nil
	case counted:
		why = "the counts are equal, but NCCL counts no send or receive"
	}
	f := finding.Finding{
		Kind: Hang, Cause: NeverArrived, Cure: "find what holds it at that line",
		Message: fmt.Sprintf("%d of %d ranks wait in a GPU library; %s %s not, and %s %s (inferred)", len(waiting), max(j.size, len(j.processes)),
			idle, agree(len(idle), "does", "do"), agree(len(idle), "is", "the first is"), idle[0].doing()),
		Evidence: []string{"Inferred from the threads alone: " + why},
	}
	return []finding.Finding{j.complete(f, idle)}
}

func (j *job) notCaptured() []finding.Finding {
	blocked := j.blocked(nil)
	f := finding.Finding{
		Kind: Hang, Cause: NotCaptured,
		Message: fmt.Sprintf("%s %s, and no captured rank is the cause; %s not captured", blocked, agree(len(blocked), "waits", "wait"), j.missingRanks()),
		Cure:    "run gtrace hang --all -o %h.gtrace on every machine at once, and gtrace report on the files",
	}
	j.citeComms(&f)
	return []finding.Finding{j.complete(f, nil)}
}

// citeComms starts with the communicators whose network threads have work, and then goes by size.
func (j *job) citeComms(f *finding.Finding) {
	comms := filter(j.comms, func(c *comm) bool {
		return c.size > 1 && len(c.levels) > 0 && sum(c.levels[len(c.levels)-1][0].counts()) > 0
	})
	weights := map[*comm]int{}
	for _, c := range comms {
		weights[c] = c.size
		if slices.ContainsFunc(c.members, func(m *member) bool { return m.ProxyOps.Value > 0 }) {
			weights[c] += maxJobSize
		}
	}
	slices.SortStableFunc(comms, func(a, b *comm) int { return cmp.Compare(weights[b], weights[a]) })
	for _, c := range comms[:min(len(comms), maxEvidence)] {
		f.Evidence = append(f.Evidence, c.evidence())
	}
	// The counters do not say which of several it is.
	if len(comms) == 1 || len(comms) > 1 && weights[comms[0]] > maxJobSize && weights[comms[1]] <= maxJobSize {
		f.Comm = comms[0].hash()
	}
}

const cureForNoneFinished = "look for a fault of a GPU, a link or the network in dmesg and NCCL's log, for a kernel that does not end, " +
	"and for ranks that passed different sizes or the same collectives in another order"

func (j *job) noneFinished(waiting processes) []finding.Finding {
	shared := filter(j.comms, func(c *comm) bool { return c.size > 1 })
	hidden := len(j.processes) > 1 && waiting[0].hidesComms()
	if len(shared) == 0 && !hidden {
		// No counter would show the progress of a loop that replays a graph and waits for it.
		held := processes(filter(waiting, func(p *process) bool { return p.lead.Asleep || len(p.queues) > 0 || p.inNCCL() }))
		if len(held) == 0 {
			j.remark("%s waited for the GPU at every look, but so does a loop that replays a graph: "+
				"gtrace -p shows whether the job still launches work", waiting)
			return nil
		}
		waiting = held
		f := finding.Finding{
			Kind: Hang, Cause: WaitsForGPU, Cure: "look for a kernel that does not end, and for a fault of the GPU in dmesg",
			Message: fmt.Sprintf("%s %s %s", waiting, agree(len(waiting), "is", "are"), waiting[0].doing()),
		}
		if next := waiting[0].nextPacket(); next != "" {
			f.Message += "; its GPU has not got past " + next
		}
		return []finding.Finding{j.complete(f, waiting)}
	}
	f := finding.Finding{Kind: Hang, Cause: NoneFinished, Cure: cureForNoneFinished}
	issued := fmt.Sprintf("all %d ranks issued the same collectives, and none has finished", len(j.processes))
	switch {
	case hidden || slices.ContainsFunc(shared, func(c *comm) bool { return !c.counted }):
		issued = "no rank is seen to be behind, and none has finished (inferred)"
	case slices.ContainsFunc(j.processes, (*process).behind):
		issued = "a collective that every rank issued has not finished (inferred)"
	case len(waiting) < len(j.processes):
		issued = fmt.Sprintf("all %d ranks issued the same collectives, and not all have finished", len(j.processes))
	}
	alike := processes(groupBy(waiting, (*process).doing)[0])
	f.Message = fmt.Sprintf("%s; %s %s %s", issued, alike, agree(len(alike), "is", "are"), alike[0].doing())
	j.citeComms(&f)
	return []finding.Finding{j.complete(f, nil)}
}

func (p *process) nextPacket() string {
	for _, q := range p.queues {
		if len(q.Packets) > 0 {
			return text.ShortKernel(text.Valid(q.Packets[0]))
		}
	}
	return ""
}
