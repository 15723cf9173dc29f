package metrics

import (
	"cmp"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/internal/event"
)

// maxLossCauses is above the causes that gtrace has.
const maxLossCauses = 64

func (m *Metrics) count(e *event.Event) {
	k, counted := keyOf(e)
	if !counted {
		return
	}
	s := m.seriesOf(e, k)
	if s == nil {
		return
	}
	s.calls++
	s.value, s.sum, s.polled = e.Value, s.sum+e.Value, counter.IsPolled(e)
	if e.Bytes.OK {
		s.bytes = event.Some(s.bytes.Value + float64(e.Bytes.Value))
	}
	if e.Kind == event.KindKFD && e.Span.Timing != event.Untimed {
		s.addSeconds(e.Span.Duration)
	} else if e.HostDuration.OK {
		s.addSeconds(e.HostDuration.Value)
	}
	if k.family.timed != nil && e.Span.Timing == event.Device && !e.Unfinished {
		s.addTimed(e.Span.Duration, ratesOf(e))
	}
}

func keyOf(e *event.Event) (k key, counted bool) {
	switch {
	case e.Kind == event.KindKernel:
		return key{family: kernels}, true
	case e.Kind == event.KindGraph:
		return key{family: graphs}, true
	case e.Kind == event.KindCollective && e.Collective != nil:
		return collectiveKey(e), true
	case e.GEMM != nil:
		return newKey(matmuls, "gemm", e.GEMM.DataType), true
	case e.Attention != nil && e.Attention.Backward:
		return newKey(matmuls, "attention_backward", e.Attention.DataType), true
	case e.Attention != nil:
		return newKey(matmuls, "attention", e.Attention.DataType), true
	case e.Kind == event.KindCopy:
		return newKey(copies, e.Direction), true
	case e.Kind == event.KindAlloc:
		return newKey(allocations, e.Direction), true
	case e.Kind == event.KindFree:
		return newKey(frees, e.Direction), true
	case e.Kind == event.KindWait:
		return key{family: waits}, true
	case e.Kind == event.KindGC && e.Collection != nil:
		return newKey(collections, number(e.Collection.Generation)), true
	case e.Kind == event.KindRange && e.Name == event.DataLoader:
		return key{family: loaderWaits}, true
	case e.Kind == event.KindKFD && e.Driver != nil:
		return newKey(driverEvents, e.Name, e.Driver.Trigger, e.GPU), true
	case e.Kind == event.KindCounter && counter.IsAmount(e):
		return newKey(amounts, e.Name, e.Unit, e.GPU, e.VGPU), true
	case e.Kind == event.KindCounter:
		return newKey(samples, e.Name, e.Unit, e.GPU, e.VGPU), true
	}
	return k, false
}

func collectiveKey(e *event.Event) key {
	var comm event.Communicator
	if e.Comm != nil {
		comm = *e.Comm
	}
	c := e.Collective
	return newKey(collectives, e.Name, cmp.Or(comm.Name, event.HashText(comm.Hash)), number(comm.Ranks), number(comm.Nodes),
		e.GPU, c.DataType, c.Algo, c.Proto, sizeClass(e.Bytes))
}

// sizeClass rounds up to a power of 4.
func sizeClass(bytes event.Optional[uint64]) string {
	switch {
	case !bytes.OK:
		return ""
	case bytes.Value == 0:
		return "0"
	}
	return strconv.FormatUint(1<<min((bits.Len64(bytes.Value-1)+1)&^1, 62), 10)
}

func number(n event.Optional[int]) string {
	if !n.OK {
		return ""
	}
	return strconv.Itoa(n.Value)
}

// ratesOf goes in the order of a timedFamily's rates.
func ratesOf(e *event.Event) (rates [maxRates]event.Optional[float64]) {
	if e.Kind != event.KindCollective {
		rates[0] = e.TFLOPS()
		return rates
	}
	rates[0], rates[1] = e.Bandwidth()
	rates[0].Value, rates[1].Value = rates[0].Value*1e9, rates[1].Value*1e9
	return rates
}

func (m *Metrics) lose(e *event.Event) {
	cause := label(e.Name)
	if e.Shed() != nil {
		cause = "shed"
	}
	if m.losses[cause] == 0 && len(m.losses) >= maxLossCauses {
		cause = other
	}
	m.losses[cause]++
	// After a loss of records the decoder samples no more totals of memory, and the last would stay for good.
	isSample := func(k key, _ *series) bool { return k.family == samples && strings.HasSuffix(k.labels[0], "_memory") }
	if p := m.known(e.Process); p != nil && (e.Name == "ring full" || slices.Contains(e.Shed(), "allocations")) {
		m.dropSeries(p, isSample)
	} else if e.Name == "decoder behind" {
		for _, p := range m.processes {
			m.dropSeries(p, isSample)
		}
	}
}
