package summary

import "github.com/gtrace/gtrace/internal/event"

// workTotals sums work for the GPU.
type workTotals struct {
	Calls uint64 `json:"calls"`
	// Bytes is the sum over the SizedCalls, whose size is known.
	Bytes      uint64     `json:"bytes,omitzero"`
	SizedCalls uint64     `json:"sized_calls,omitzero"`
	Device     spanTotals `json:"device,omitzero"`
	Observed   spanTotals `json:"observed,omitzero"`
}

type kernelTotals struct {
	work workTotals
	// queued is set for a kernel that was read from an AMD GPU's queue.
	queued   bool
	inStalls int64
}

type spanTotals struct {
	Spans       uint64 `json:"spans"`
	Nanoseconds int64  `json:"duration_ns"`
	// Errors sums how far an end of each observed span may be off.
	Errors int64 `json:"error_ns,omitzero"`
}

type waitTotals struct {
	calls, timed uint64
	// bytes is what HIP's blocking copies asked for.
	bytes       uint64
	nanoseconds int64
}

func (t *workTotals) add(e *event.Event) {
	t.addCall(e)
	t.addSpan(e.Span)
}

func (t *workTotals) addCall(e *event.Event) {
	t.Calls++
	if e.Bytes.OK {
		t.SizedCalls++
		t.Bytes += e.Bytes.Value
	}
}

func (t *workTotals) addSpan(s event.Span) {
	switch s.Timing {
	case event.Device:
		t.Device.Spans++
		t.Device.Nanoseconds += s.Duration
	case event.Observed:
		t.Observed.Spans++
		t.Observed.Nanoseconds += s.Duration
		t.Observed.Errors += s.Error
	}
}

// A collectiveKey has ranks only where there is no hash. Nothing then ties one process's handle to
// another's, so communicators of one size share a row.
type collectiveKey struct {
	name  string
	hash  event.Optional[uint64]
	ranks event.Optional[int]
}

func collectiveKeyOf(e *event.Event) collectiveKey {
	switch c := e.Comm; {
	case c == nil:
		return collectiveKey{name: e.Name}
	case c.Hash.OK:
		return collectiveKey{name: e.Name, hash: c.Hash}
	default:
		return collectiveKey{name: e.Name, ranks: c.Ranks}
	}
}

type collectiveTotals struct {
	work           workTotals
	commName       string
	ranks          event.Optional[int]
	algorithms     []algorithmCount
	algorithm, bus traffic
	// Fused collectives arrive together. Unless NCCL timed each, they share the span of one launch,
	// which counts once.
	lastProcess *process
	lastLaunch  uint64
}

// traffic sums the collectives that have a bandwidth.
type traffic struct {
	bytes       float64
	nanoseconds int64
}

func (t *traffic) add(rate event.Optional[float64], duration int64, isNewSpan bool) {
	if !rate.OK {
		return
	}
	t.bytes += rate.Value * float64(duration)
	if isNewSpan {
		t.nanoseconds += duration
	}
}

// rate is in GB/s.
func (t traffic) rate() *float64 {
	if t.nanoseconds <= 0 {
		return nil
	}
	return new(t.bytes / float64(t.nanoseconds))
}

type algorithmCount struct {
	algo, proto string
	calls       uint64
}

func (t *collectiveTotals) add(e *event.Event, p *process) {
	t.work.addCall(e)
	isNewSpan := e.Launch == 0 || e.Launch != t.lastLaunch || p != t.lastProcess || e.Collective != nil && e.Collective.Timed != nil
	if isNewSpan {
		t.work.addSpan(e.Span)
	}
	algorithm, bus := e.Bandwidth()
	t.algorithm.add(algorithm, e.Span.Duration, isNewSpan)
	t.bus.add(bus, e.Span.Duration, isNewSpan)
	t.lastProcess, t.lastLaunch = p, e.Launch
	if c := e.Comm; c != nil {
		if c.Name != "" {
			t.commName = c.Name
		}
		if c.Ranks.OK {
			t.ranks = c.Ranks
		}
	}
	if c := e.Collective; c != nil && (c.Algo != "" || c.Proto != "") {
		t.countAlgorithm(c.Algo, c.Proto)
	}
}

func (t *collectiveTotals) countAlgorithm(algo, proto string) {
	for i := range t.algorithms {
		if a := &t.algorithms[i]; a.algo == algo && a.proto == proto {
			a.calls++
			return
		}
	}
	if len(t.algorithms) < maxAlgorithms {
		t.algorithms = append(t.algorithms, algorithmCount{algo, proto, 1})
	}
}

func (t *collectiveTotals) usualAlgorithm() (usual algorithmCount) {
	for _, a := range t.algorithms {
		if a.calls > usual.calls {
			usual = a
		}
	}
	return usual
}

// A cause is one distinct note, or one reason for a loss or a gap.
type cause struct{ code, message, cure string }

func causeOf(e *event.Event) cause { return cause{e.Name, e.Message, e.Cure} }

// The codes of gaps in the events of AMD's driver and in the GPUs' counters, and not in the job's calls.
const driverGap, counterGap = "driver_gap", "counter_gap"

func gapOf(e *event.Event) cause {
	if e.Driver != nil {
		return cause{driverGap, e.Message, e.Cure}
	} else if e.LostCounters() {
		return cause{counterGap, e.Message, e.Cure}
	}
	return cause{"gap", e.Message, e.Cure}
}

// causeTotals holds what no process in the table accounts for.
type causeTotals struct {
	// general counts for the trace as a whole, and idle for ended processes without GPU calls.
	general, idle uint64
	idleProcesses int
}
