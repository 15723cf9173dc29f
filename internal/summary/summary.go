// Package summary sums up a trace, on one screen or as JSON.
package summary

import (
	"slices"
	"strings"
	"sync"

	"github.com/gtrace/gtrace/internal/analyze"
	"github.com/gtrace/gtrace/internal/clocks"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/gputime"
	"github.com/gtrace/gtrace/internal/hang"
	"github.com/gtrace/gtrace/internal/stall"
	"github.com/gtrace/gtrace/internal/text"
)

// The most rows that each table keeps.
const (
	maxProcesses   = 1 << 14
	maxCollectives = 1 << 13
	maxKernels     = 1 << 13
	maxCallNames   = 1 << 7
	maxCauses      = 1 << 7
	maxUnfinished  = 1 << 12
	maxAlgorithms  = 1 << 5
)

// A Summary sums events in bounded memory. It is not safe for concurrent use.
type Summary struct {
	// Clocks says how the events of several hosts were aligned.
	Clocks clocks.Alignment

	verdict  *hang.Verdict
	analysis *analyze.Analysis
	// result ends the analysis, when it is first asked for.
	result func() *analyze.Result

	events, captured, failed uint64
	start, end               int64

	processes   processes
	collectives table[collectiveKey, collectiveTotals]
	kernels     table[string, kernelTotals]
	copies      table[string, workTotals]
	memsets     workTotals
	waits       table[string, waitTotals]
	lines       table[string, lineTotals]
	products    table[text.Product, productTotals]
	delays      delays
	graphs      graphReport
	notes       table[cause, causeTotals]
	losses      table[cause, causeTotals]
	gaps        table[cause, causeTotals]
	// shed counts nanoseconds, by group of probes.
	shed table[string, causeTotals]

	barriers   uint64
	driver     table[stall.Cause, driverTotals]
	stalls     stalls
	incidents  incidents
	activities table[activityKey, workTotals]
	samples    table[string, uint64]
	counters   table[counterKey, counterTotals]

	unfinished      []unfinishedCall
	unfinishedCalls uint64
	heads           []queueHead
	// untimed, bound and timed count work by how well its end is known.
	untimed      map[event.Kind]uint64
	bound, timed uint64
	missing      gputime.Missing
	// queueErrors sums the errors of the kernels that were observed on AMD's queues.
	queueErrors spanTotals
}

// New returns an empty summary.
func New() *Summary {
	otherCauses := cause{message: "(other causes: table full)"}
	analysis := analyze.New()
	return &Summary{
		verdict: hang.New(), analysis: analysis, result: sync.OnceValue(analysis.Finish),
		processes:   processes{byID: map[event.ProcessID]*process{}, hosts: newTable[string, struct{}](maxProcesses, otherName)},
		collectives: newTable[collectiveKey, collectiveTotals](maxCollectives, collectiveKey{name: otherName}),
		kernels:     newTable[string, kernelTotals](maxKernels, otherName),
		copies:      newTable[string, workTotals](maxCallNames, otherName),
		waits:       newTable[string, waitTotals](maxCallNames, otherName),
		lines:       newTable[string, lineTotals](maxWaitingLines, otherName),
		products:    newTable[text.Product, productTotals](maxProducts, text.Product{}),
		notes:       newTable[cause, causeTotals](maxCauses, otherCauses),
		losses:      newTable[cause, causeTotals](maxCauses, otherCauses),
		gaps:        newTable[cause, causeTotals](maxCauses, otherCauses),
		shed:        newTable[string, causeTotals](maxCauses, otherName),
		untimed:     map[event.Kind]uint64{},
		driver:      newTable[stall.Cause, driverTotals](maxCauses, stall.Cause{Name: otherName}),
		stalls:      stalls{byGPU: map[gpuKey]*gpuStalls{}},
		incidents:   incidents{},
		activities:  newTable[activityKey, workTotals](maxKernels, activityKey{name: otherName}),
		counters:    newTable[counterKey, counterTotals](maxCounters, counterKey{Name: otherName}),
		samples:     newTable[string, uint64](maxKernels, otherName),
	}
}

// Add counts e, and does not keep it. All events come before anything is written.
func (s *Summary) Add(e *event.Event) {
	s.events++
	if e.Time != 0 && (s.start == 0 || e.Time < s.start) {
		s.start = e.Time
	}
	s.end = max(s.end, e.Time+e.HostDuration.Value, e.Span.End())

	s.missing.Add(e)
	s.analysis.Add(e)
	s.verdict.Add(e)
	p := s.processes.of(e.Process)
	switch e.Kind {
	case event.KindCollective, event.KindKernel, event.KindGraph, event.KindCopy, event.KindAlloc,
		event.KindFree, event.KindWait, event.KindGroup, event.KindComm, event.KindBarrier, event.KindAccess,
		event.KindGEMM, event.KindAttention, event.KindMemset:
		s.addCall(e, p)
	case event.KindGC:
		p.gc.add(e)
	case event.KindRange:
		if e.Name == event.DataLoader {
			p.loader.add(e)
			if e.Unfinished {
				s.addUnfinished(e, p)
			}
		}
	case event.KindKFD:
		s.addDriverEvent(e, p)
	case event.KindActivity:
		s.addActivity(e)
	case event.KindSample:
		*s.samples.row(e.Name)++
	case event.KindCounter:
		s.addCounter(e)
	case event.KindNote:
		p.concerns(s.notes.row(causeOf(e)), 1)
	case event.KindLost:
		if groups := e.Shed(); groups != nil {
			for _, group := range groups {
				p.concerns(s.shed.row(group), uint64(e.HostDuration.Value))
			}
		} else if e.Count.OK {
			p.concerns(s.losses.row(causeOf(e)), e.Count.Value)
		} else {
			p.concerns(s.gaps.row(gapOf(e)), 1)
		}
	case event.KindProcess:
		s.processes.end(p, e)
	}
}

func (s *Summary) addCall(e *event.Event, p *process) {
	p.calls++
	p.hasQueues = p.hasQueues || e.Packet != nil
	if stall.HoldsQueue(e) {
		s.addHead(e, p)
	} else if e.Unfinished {
		s.addUnfinished(e, p)
	}
	if e.Captured {
		s.captured++
		return
	}
	// A wait that fails has still waited.
	if e.Waits() {
		s.addWait(e, p)
	}
	if e.Status.OK {
		s.failed++
		return
	}

	if e.Replayed && e.Kind != event.KindCollective {
		// The replays up to this node's have ended.
		s.untimed[event.KindGraph] -= p.untimedGraphs
		p.latestReplay, p.untimedGraphs = max(p.latestReplay, e.Time), 0
	}
	s.delays.add(e)
	switch e.Kind {
	case event.KindWait:
		return
	case event.KindGEMM, event.KindAttention:
		// Its kernels count among the work below.
		s.addProduct(e)
		return
	case event.KindCollective:
		s.collectives.row(collectiveKeyOf(e)).add(e, p)
	case event.KindKernel:
		s.addKernel(e, p)
	case event.KindBarrier:
		s.barriers++
		return
	case event.KindCopy:
		s.copies.row(e.Direction).add(e)
		// A copy of ROCr's whose return was watched had ended by then.
		if strings.HasPrefix(e.Name, "hsa_") && e.Span.Timing == event.Untimed && e.HostDuration.OK && !e.Unfinished {
			return
		}
	case event.KindMemset:
		s.memsets.add(e)
	case event.KindGraph:
		s.graphs.Replays++
		if !e.Count.OK {
			s.graphs.ContentsUnknown++
		}
		if e.Span.Timing == event.Untimed {
			if e.Time <= p.latestReplay {
				return
			}
			p.untimedGraphs++
		}
	default:
		return
	}
	switch {
	case e.Span.Timing == event.Untimed || stall.HoldsQueue(e):
		s.untimed[e.Kind]++
	case e.Span.Timing == event.Bound:
		s.bound++
	default:
		s.timed++
	}
}

func (s *Summary) addKernel(e *event.Event, p *process) {
	t := s.kernels.row(e.Name)
	t.work.add(e)
	// HIP makes some copies with a kernel of its own, which then has their size.
	if e.Bytes.OK {
		s.copies.row(e.Direction).add(e)
	}
	if e.Packet != nil {
		t.queued = true
		if e.Span.Timing == event.Observed && !e.Unfinished {
			s.queueErrors.Spans++
			s.queueErrors.Nanoseconds += e.Span.Error
		}
		s.stalls.addKernel(e, p, t)
	}
}

type unfinishedCall struct {
	process  *process
	name     string
	began    int64
	duration event.Optional[int64]
	comm     event.Optional[uint64]
	stack    []string
}

func (s *Summary) addUnfinished(e *event.Event, p *process) {
	s.unfinishedCalls++
	call := unfinishedCall{process: p, name: e.Name, began: e.Time, duration: e.HostDuration, stack: slices.Clone(e.Stack)}
	if e.Comm != nil {
		call.comm = e.Comm.Hash
	}
	s.unfinished = append(s.unfinished, call)
	if len(s.unfinished) == 2*maxUnfinished {
		s.keepLongestUnfinished()
	}
}

func (s *Summary) keepLongestUnfinished() {
	slices.SortStableFunc(s.unfinished, func(a, b unfinishedCall) int {
		return descending(a.duration.Value, b.duration.Value)
	})
	s.unfinished = s.unfinished[:min(len(s.unfinished), maxUnfinished)]
}

func (s *Summary) addWait(e *event.Event, p *process) {
	w := s.waits.row(e.Name)
	w.calls++
	if e.Kind == event.KindWait {
		w.bytes += e.Bytes.Value
	}
	if e.HostDuration.OK {
		s.addWaitingLine(e)
		w.timed++
		w.nanoseconds += e.HostDuration.Value
		p.waited = event.Some(p.waited.Value + e.HostDuration.Value)
	}
}
