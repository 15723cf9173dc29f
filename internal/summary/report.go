package summary

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"slices"

	"github.com/gtrace/gtrace/internal/analyze"
	"github.com/gtrace/gtrace/internal/clocks"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/finding"
	"github.com/gtrace/gtrace/internal/hang"
	"github.com/gtrace/gtrace/internal/text"
)

// A report holds a summary's figures, sorted, with strings that are text.Valid.
// Its JSON fields may be added to, never renamed.
type report struct {
	Findings []finding.Finding `json:"findings"`

	Start    int64           `json:"start_ns,omitzero"`
	Duration int64           `json:"duration_ns,omitzero"`
	Events   uint64          `json:"events"`
	Hosts    []string        `json:"hosts"`
	Clocks   []*clocks.Clock `json:"clocks,omitempty"`

	Hang *hang.Report `json:"hang,omitempty"`
	*analyze.Result

	Ranks         []rankReport `json:"ranks"`
	IdleProcesses int          `json:"processes_without_gpu_calls"`
	UnlistedCalls uint64       `json:"calls_of_unlisted_processes,omitzero"`

	Collectives []collectiveReport `json:"collectives"`
	Kernels     []kernelReport     `json:"kernels"`
	Copies      []copyReport       `json:"copies"`
	Memsets     workTotals         `json:"memsets,omitzero"`
	Graphs      graphReport        `json:"graphs"`
	Waits       []waitReport       `json:"waits"`

	Lines    []lineReport    `json:"waiting_lines,omitempty"`
	Products []productReport `json:"products,omitempty"`
	GC       *hostReport     `json:"gc,omitempty"`
	Loader   *hostReport     `json:"dataloader,omitempty"`
	Delays   delays          `json:"launch_delay,omitzero"`

	Barriers       uint64           `json:"barriers,omitzero"`
	Driver         []driverReport   `json:"driver_events,omitempty"`
	Stalls         []stallReport    `json:"stalls,omitempty"`
	UnlistedStalls uint64           `json:"stalls_of_unlisted_gpus,omitzero"`
	Activities     []activityReport `json:"activities,omitempty"`
	Samples        []sampleReport   `json:"pc_samples,omitempty"`

	Counters         []counterReport `json:"counters,omitempty"`
	UnlistedCounters uint64          `json:"samples_of_unlisted_counters,omitzero"`

	Captured     uint64            `json:"captured_calls"`
	Failed       uint64            `json:"failed_calls"`
	Bound        uint64            `json:"bound_spans"`
	NotSeenToEnd map[string]uint64 `json:"not_seen_to_end"`

	UnfinishedCalls uint64             `json:"unfinished_calls"`
	Unfinished      []unfinishedReport `json:"unfinished"`
	Heads           []headReport       `json:"queue_heads,omitempty"`

	LostRecords uint64        `json:"lost_records"`
	Lost        []causeReport `json:"lost"`
	Gaps        []causeReport `json:"gaps"`
	IdleGaps    uint64        `json:"gaps_without_gpu_calls"`
	Shed        []shedReport  `json:"shed,omitempty"`
	Notes       []causeReport `json:"notes"`

	// ended counts the work that has a span of any kind.
	ended       uint64
	alignment   string
	hasQueues   bool
	needsAgent  bool
	incidents   incidents
	queueErrors spanTotals
}

type rankReport struct {
	finding.Identity
	Command   string   `json:"command,omitempty"`
	Calls     uint64   `json:"calls"`
	Traced    *int64   `json:"traced_ns,omitempty"`
	Wait      *int64   `json:"wait_ns,omitempty"`
	WaitShare *float64 `json:"wait_share,omitempty"`
	GC        *int64   `json:"gc_ns,omitempty"`
	Loader    *int64   `json:"dataloader_ns,omitempty"`
	Hits      *uint64  `json:"probe_hits,omitempty"`
	Cost      *int64   `json:"probe_cost_ns,omitempty"`
	CostShare *float64 `json:"probe_cost_share,omitempty"`
}

type collectiveReport struct {
	Name     string `json:"name"`
	Comm     string `json:"comm,omitempty"`
	CommName string `json:"comm_name,omitempty"`
	Ranks    *int   `json:"nranks,omitempty"`
	Algo     string `json:"algo,omitempty"`
	Proto    string `json:"proto,omitempty"`
	workTotals
	AlgBandwidth *float64 `json:"algbw_gbs,omitempty"`
	BusBandwidth *float64 `json:"busbw_gbs,omitempty"`
}

type kernelReport struct {
	Name string `json:"name,omitempty"`
	workTotals
	InStalls int64 `json:"in_stalls_ns,omitzero"`
	// weight is the time by which kernels are ranked.
	weight int64
}

type copyReport struct {
	Direction string `json:"direction,omitempty"`
	workTotals
}

type graphReport struct {
	Replays         uint64 `json:"replays"`
	ContentsUnknown uint64 `json:"contents_unknown"`
}

type waitReport struct {
	Name     string   `json:"name"`
	Calls    uint64   `json:"calls"`
	Bytes    uint64   `json:"bytes,omitzero"`
	Duration *int64   `json:"host_duration_ns,omitempty"`
	Share    *float64 `json:"share,omitempty"`
}

type unfinishedReport struct {
	finding.Identity
	Name     string   `json:"name"`
	Duration *int64   `json:"host_duration_ns,omitempty"`
	Comm     string   `json:"comm,omitempty"`
	Stack    []string `json:"stack,omitempty"`
	moment   finding.Moment
}

type causeReport struct {
	Name    string `json:"name,omitempty"`
	Message string `json:"message,omitempty"`
	Cure    string `json:"cure,omitempty"`
	Count   uint64 `json:"count"`
	finding.Who
	IdleProcesses int `json:"processes_without_gpu_calls,omitzero"`
}

// WriteJSON writes the findings and all the figures as one object.
func (s *Summary) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(s.report())
}

func (s *Summary) report() *report {
	r := &report{
		Start: s.start, Duration: s.end - s.start, Events: s.events,
		Hosts: []string{}, UnlistedCalls: s.processes.rest.calls,
		Graphs: s.graphs, Captured: s.captured, Failed: s.failed, Bound: s.bound,
		NotSeenToEnd: map[string]uint64{}, UnfinishedCalls: s.unfinishedCalls,
		Barriers: s.barriers, ended: s.bound + s.timed, incidents: s.incidents, queueErrors: s.queueErrors, Delays: s.delays,
		Memsets: s.memsets, needsAgent: s.missing.NeedsAgent(),
		Result: s.result(), Clocks: s.Clocks.Clocks, alignment: s.Clocks.String(),
	}
	for host := range s.processes.hosts.all {
		if host != "" {
			r.Hosts = append(r.Hosts, text.Valid(host))
		}
	}
	slices.Sort(r.Hosts)
	processes := s.processes.sorted()
	r.addUntimed(s, processes)
	rankTime := r.addRanks(processes)
	r.IdleProcesses = s.processes.idle + len(processes) - len(r.Ranks)
	r.addWork(s)
	r.addWaits(s, rankTime)
	r.addWaitingLines(s, rankTime)
	r.addProducts(s)
	r.addHost(processes, rankTime)
	r.addDriver(s)
	r.addStalls(s)
	r.addProfiler(s)
	r.addCounters(s)
	r.addUnfinished(s)
	r.addHeads(s)
	r.addCauses(s, processes)
	if s.verdict.Seen() {
		r.Hang = s.verdict.Report()
	}
	r.Findings = r.findings()
	return r
}

func (r *report) addUntimed(s *Summary, processes []*process) {
	untimed := maps.Clone(s.untimed)
	for _, p := range processes {
		if p.hasQueues {
			r.hasQueues = true
			untimed[event.KindGraph] -= p.untimedGraphs
		}
	}
	for kind, count := range untimed {
		if count > 0 {
			r.NotSeenToEnd[kind.String()] = count
		}
	}
}

// tracedTime allows for a trace that was cut short, which has no process events.
func (r *report) tracedTime(p *process) int64 { return cmp.Or(p.traced.Value, r.Duration) }

// addRanks returns the sum of the ranks' traced times.
func (r *report) addRanks(processes []*process) (rankTime int64) {
	r.Ranks = []rankReport{}
	for _, p := range processes {
		if p.calls == 0 {
			continue
		}
		traced := r.tracedTime(p)
		rankTime += traced
		rank := rankReport{
			Identity: p.identity(), Command: text.Valid(p.info.Command), Calls: p.calls,
			Traced: p.traced.Pointer(), Wait: p.waited.Pointer(), WaitShare: share(p.waited, traced),
			GC: p.gc.nanoseconds(), Loader: p.loader.nanoseconds(),
		}
		if cost := p.cost.Value; p.cost.OK {
			rank.Hits = &cost.Hits
			rank.Cost, rank.CostShare = cost.Nanoseconds.Pointer(), share(cost.Nanoseconds, p.traced.Value)
		}
		r.Ranks = append(r.Ranks, rank)
	}
	return rankTime
}

func (r *report) addWork(s *Summary) {
	r.Collectives, r.Kernels, r.Copies = []collectiveReport{}, []kernelReport{}, []copyReport{}
	for key, t := range s.collectives.all {
		row := collectiveReport{Name: text.Valid(key.name), Comm: event.HashText(key.hash), Ranks: key.ranks.Pointer(), workTotals: t.work}
		if key.hash.OK {
			row.CommName, row.Ranks = text.Valid(t.commName), t.ranks.Pointer()
		}
		row.AlgBandwidth, row.BusBandwidth = t.algorithm.rate(), t.bus.rate()
		usual := t.usualAlgorithm()
		row.Algo, row.Proto = text.Valid(usual.algo), text.Valid(usual.proto)
		r.Collectives = append(r.Collectives, row)
	}
	for name, t := range s.kernels.all {
		row := kernelReport{text.Valid(name), t.work, t.inStalls, t.work.Device.Nanoseconds}
		// Elsewhere only the kernels of collectives are observed, and they would always come first.
		if t.queued {
			row.weight += t.work.Observed.Nanoseconds
		}
		r.Kernels = append(r.Kernels, row)
	}
	for direction, t := range s.copies.all {
		r.Copies = append(r.Copies, copyReport{text.Valid(direction), *t})
	}
	slices.SortStableFunc(r.Collectives, func(a, b collectiveReport) int { return heavierFirst(a.workTotals, b.workTotals) })
	slices.SortStableFunc(r.Kernels, func(a, b kernelReport) int {
		return cmp.Or(descending(a.weight, b.weight), heavierFirst(a.workTotals, b.workTotals))
	})
	slices.SortStableFunc(r.Copies, func(a, b copyReport) int { return heavierFirst(a.workTotals, b.workTotals) })
}

func heavierFirst(a, b workTotals) int {
	return cmp.Or(descending(a.Device.Nanoseconds, b.Device.Nanoseconds), descending(a.Bytes, b.Bytes), descending(a.Calls, b.Calls))
}

func (r *report) addWaits(s *Summary, rankTime int64) {
	r.Waits = []waitReport{}
	for name, t := range s.waits.all {
		duration := event.Optional[int64]{Value: t.nanoseconds, OK: t.timed > 0}
		r.Waits = append(r.Waits, waitReport{text.Valid(name), t.calls, t.bytes, duration.Pointer(), share(duration, rankTime)})
	}
	slices.SortStableFunc(r.Waits, func(a, b waitReport) int { return descending(orZero(a.Duration), orZero(b.Duration)) })
}

func (r *report) addUnfinished(s *Summary) {
	s.keepLongestUnfinished()
	r.Unfinished = []unfinishedReport{}
	for _, call := range s.unfinished {
		row := unfinishedReport{Identity: call.process.identity(), Name: text.Valid(call.name), Duration: call.duration.Pointer(), Comm: event.HashText(call.comm)}
		row.Stack, row.moment = text.ValidFrames(call.stack), finding.Moment{Process: call.process.info, Start: call.began, Duration: call.duration.Value}
		r.Unfinished = append(r.Unfinished, row)
	}
}

func (r *report) addCauses(s *Summary, processes []*process) {
	r.Lost, r.Gaps, r.Notes = []causeReport{}, []causeReport{}, []causeReport{}
	for c, t := range s.losses.all {
		if row, _ := reportCause(c, t, processes); row.Count > 0 {
			r.Lost = append(r.Lost, row)
			r.LostRecords += row.Count
		}
	}
	for c, t := range s.gaps.all {
		row, idle := reportCause(c, t, processes)
		r.IdleGaps += idle
		if row.Count > idle {
			row.Count, row.IdleProcesses = row.Count-idle, 0
			r.Gaps = append(r.Gaps, row)
		}
	}
	r.addShed(s, processes)
	var idleNotes []causeReport
	for c, t := range s.notes.all {
		if row, idle := reportCause(c, t, processes); row.Count > idle {
			r.Notes = append(r.Notes, row)
		} else {
			idleNotes = append(idleNotes, row)
		}
	}
	r.Notes = append(r.Notes, idleNotes...)
	slices.SortStableFunc(r.Lost, func(a, b causeReport) int { return descending(a.Count, b.Count) })
}

// reportCause also returns the part of the count that falls to processes without GPU calls.
func reportCause(c cause, t *causeTotals, processes []*process) (row causeReport, idle uint64) {
	row = causeReport{
		Name: text.Valid(c.code), Message: text.Valid(c.message), Cure: text.Valid(c.cure),
		Count: t.general + t.idle, IdleProcesses: t.idleProcesses,
	}
	idle = t.idle
	for _, p := range processes {
		count, ok := p.causes[t]
		if !ok {
			continue
		}
		row.Count += count
		if p.calls > 0 {
			row.Add(p.identity())
		} else {
			row.IdleProcesses++
			idle += count
		}
	}
	return row, idle
}

func share(part event.Optional[int64], whole int64) *float64 {
	if !part.OK || whole <= 0 {
		return nil
	}
	return new(float64(part.Value) / float64(whole))
}

func orZero(v *int64) int64 {
	if v == nil {
		return 0
	}
	return *v
}

func descending[T cmp.Ordered](a, b T) int { return cmp.Compare(b, a) }
