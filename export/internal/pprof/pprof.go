// Package pprof sums events into a profile for pprof.
package pprof

import (
	"fmt"
	"io"

	"github.com/google/pprof/profile"

	"github.com/gtrace/gtrace/export/internal/launches"
	"github.com/gtrace/gtrace/export/internal/shed"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

// The places of a sample's values.
const (
	calls = iota
	size
	hostWait
	gpuTime
	observedTime
	profilerTime
	pcSamples
	hostStall
	numValues
)

var sampleTypes = [numValues]struct{ name, unit string }{
	calls:        {"calls", "count"},
	size:         {"bytes", "bytes"},
	hostWait:     {"host_wait", "nanoseconds"},
	gpuTime:      {"gpu_time", "nanoseconds"},
	observedTime: {"observed_time", "nanoseconds"},
	profilerTime: {"profiler_time", "nanoseconds"},
	pcSamples:    {"pc_samples", "count"},
	hostStall:    {"host_stall", "nanoseconds"},
}

// A Writer sums events, and writes the profile when it is closed. It is not safe for concurrent use.
type Writer struct {
	waitingLines bool
	out          io.Writer
	samples      *samples
	kernels      *launches.Window
	gcs          recentCollections
	latest       map[event.ProcessID]*carriers
	start, end   int64
	lost         uint64
	gaps         gaps
	shed         shed.Groups
	// observedOnQueues is the part of the observed time that was read from AMD's queues.
	observedOnQueues int64
	closed           bool
}

// New returns a Writer that writes to w.
func New(w io.Writer) *Writer {
	writer := &Writer{out: w, samples: newSamples(), latest: map[event.ProcessID]*carriers{}}
	writer.gaps.live = map[event.ProcessID]*processGaps{}
	writer.kernels = launches.New(writer.addKernel)
	return writer
}

// Write adds e to the profile.
func (w *Writer) Write(e *event.Event) error {
	if e.Time != 0 && (w.start == 0 || e.Time < w.start) {
		w.start = e.Time
	}
	w.end = max(w.end, e.Time+e.HostDuration.Value, e.Span.End())

	if e.Captured {
		return nil
	}
	switch e.Kind {
	case event.KindKernel:
		w.gaps.called(e.Process)
		w.noteNode(e)
		w.kernels.Hold(e)
	case event.KindCollective:
		if kernel, _ := w.kernels.Take(e); kernel != nil {
			w.addCall(&kernel.Event, w.samples.kernelValues(kernel))
		}
		fallthrough
	case event.KindGraph, event.KindCopy, event.KindMemset, event.KindAlloc, event.KindFree, event.KindWait, event.KindComm:
		w.gaps.called(e.Process)
		w.addCall(e, w.samples.values(e, e.Name))
	case event.KindGEMM, event.KindAttention:
		// A product is a frame above its kernels, and a sample only if it has none.
		if w.kernels.Claim(e); e.Launch == 0 {
			w.addCall(e, w.samples.productValues(e))
		}
	case event.KindGC, event.KindRange:
		w.addStall(e)
	case event.KindBarrier, event.KindAccess:
		w.samples.values(e, e.Name)[calls]++
	case event.KindActivity:
		if e.Span.Timing == event.Device && (e.Activity == nil || e.Activity.Work != "barrier") {
			w.samples.values(e, e.Name)[profilerTime] += e.Span.Duration
		}
	case event.KindSample:
		w.samples.codeValues(e)[pcSamples]++
	case event.KindLost:
		switch {
		case e.Driver != nil || e.LostCounters(): // the profile holds none of those
		case e.Shed() != nil:
			w.shed.Add(e)
		case e.Count.OK:
			w.lost += e.Count.Value
		default:
			w.gaps.add(e.Process)
		}
	case event.KindProcess:
		if e.Process != nil {
			w.settleProcess(e.Process.ID)
			w.gaps.end(e.Process.ID)
		}
	}
	return nil
}

// addKernel takes a kernel that no collective has claimed.
func (w *Writer) addKernel(k *launches.Kernel) {
	// It comes late, and must not pass for its process's latest launch.
	k.Launch = 0
	w.addCall(&k.Event, w.samples.kernelValues(k))
}

func (w *Writer) addCall(e *event.Event, values []int64) {
	values[calls]++
	// A free's bytes were counted when they were allocated, and a wait's by the copy that it waits for.
	if e.Kind != event.KindFree && e.Kind != event.KindWait && !e.Status.OK {
		values[size] += int64(e.Bytes.Value)
	}
	if e.Waits() {
		values[hostWait] += e.HostDuration.Value
		w.waitingLines = w.waitingLines || text.ParseFrame(text.UserFrame(e.Stack)).Python
	}
	if t := e.Span.Timing; t == event.Device || t == event.Observed {
		w.addSpan(e, &values[timeValue(t)])
	}
	if e.Packet != nil && e.Span.Timing == event.Observed {
		w.observedOnQueues += e.Span.Duration
	}
}

// HasWaitingLines reports whether a wait had a Python stack.
func (w *Writer) HasWaitingLines() bool { return w.waitingLines }

// Empty reports, after Close, whether no event has given a sample.
func (w *Writer) Empty() bool { return len(w.samples.profile.Sample) == 0 }

// Close writes the profile, and leaves the underlying writer open.
func (w *Writer) Close() error {
	if w.closed {
		return nil
	}
	w.closed = true
	w.kernels.Flush()
	w.settleAll()

	p := w.samples.profile
	for _, t := range sampleTypes {
		p.SampleType = append(p.SampleType, &profile.ValueType{Type: t.name, Unit: t.unit})
	}
	p.DefaultSampleType = sampleTypes[w.defaultValue()].name
	p.PeriodType, p.Period = p.SampleType[calls], 1
	p.TimeNanos, p.DurationNanos = w.start, w.end-w.start
	if w.lost > 0 {
		p.Comments = append(p.Comments, "Incomplete: "+text.Plural(w.lost, "record")+" lost")
	}
	if w.gaps.total > 0 {
		p.Comments = append(p.Comments, text.Plural(w.gaps.total, "gap")+" in which calls may have gone unseen")
	}
	p.Comments = append(p.Comments, w.shed.Remarks()...)
	if err := p.Write(w.out); err != nil {
		return fmt.Errorf("write profile: %w", err)
	}
	return nil
}

// defaultValue picks the best measure that covers most of the job. Observed time does so only where
// it comes from queues; elsewhere it is that of a few collectives.
func (w *Writer) defaultValue() int {
	var totals [numValues]int64
	for _, s := range w.samples.profile.Sample {
		for i, v := range s.Value {
			totals[i] += v
		}
	}
	switch {
	case totals[pcSamples] > 0:
		return pcSamples
	case totals[gpuTime] > w.observedOnQueues:
		return gpuTime
	case totals[profilerTime] > 0:
		return profilerTime
	case w.observedOnQueues > 0:
		return observedTime
	default:
		return calls
	}
}
