// Package xputimer writes events as the timeline files of DLRover's xpu_timer, two for each rank.
//
// docs/reference/other-tools.md says how events map to its records, and what its reader cannot take.
package xputimer

import (
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gtrace/gtrace/export/internal/launches"
	"github.com/gtrace/gtrace/internal/event"
)

// A File gets its name when it is complete, since ranks are known only at the end of a trace.
type File interface {
	io.Writer
	// CommitAs gives the file a name in its folder, and closes it.
	CommitAs(name string) error
	// Abort closes the file, and removes it unless it was committed.
	Abort()
}

// A Writer writes one folder. It is not safe for concurrent use.
type Writer struct {
	create    func() (File, error)
	timelines map[event.ProcessID]*timeline
	kernels   *launches.Window
	replayed  replayed
	// namesSize is roughly what the timelines' tables of names take, in bytes.
	namesSize int
	// largestComm is the least that the world's size can be.
	largestComm int
	unmatched   uint64
	tally       tally
	// details and record are reused for each record.
	details, record message
	err             error
	closed          bool
}

// New returns a Writer that gets its files from create. Unless Close succeeds, the caller has to
// abort them.
func New(create func() (File, error)) *Writer {
	w := &Writer{create: create, timelines: map[event.ProcessID]*timeline{}}
	w.kernels = launches.New(w.addKernel)
	return w
}

// Write adds an event. It keeps no reference to e. After an error, every call returns that error.
func (w *Writer) Write(e *event.Event) error {
	w.tally.missing.Add(e)
	w.tally.shed.Add(e)
	if e.Kind == event.KindLost && e.Driver == nil && !e.LostCounters() {
		w.tally.lost += e.Count.Value
	}
	if w.err != nil || e.Process == nil || e.Captured || e.Status.OK && e.Kind != event.KindWait {
		return w.err
	}
	if e.Comm != nil {
		w.largestComm = max(w.largestComm, e.Comm.Ranks.Value)
	}
	if e.Replayed && e.Kind != event.KindCollective {
		line := w.timelineOf(e)
		line.latestReplay, line.bareReplays = max(line.latestReplay, e.Time), 0
	}
	switch e.Kind {
	case event.KindKernel:
		w.timelineOf(e).usesGPU = true
		w.kernels.Hold(e)
	case event.KindGraph:
		w.addReplay(e)
	case event.KindMemset:
		w.addMemset(e)
	case event.KindGEMM, event.KindAttention:
		w.kernels.Claim(e)
		w.addProduct(e)
	case event.KindCollective:
		w.addCollective(e)
	case event.KindCopy:
		w.addCopy(e)
	case event.KindAlloc, event.KindFree:
		w.addAllocation(e)
	case event.KindWait, event.KindRange, event.KindGC:
		w.addHostSpan(e)
	case event.KindProcess:
		w.endProcess(e)
	}
	return w.err
}

func (w *Writer) fail(err error) {
	if w.err == nil && err != nil {
		w.err = fmt.Errorf("write xpu_timer's files: %w", err)
	}
}

func isMeasured(t event.Timing) bool { return t == event.Device || t == event.Observed }

func hasDuration(e *event.Event) bool { return isMeasured(e.Span.Timing) && !e.Unfinished }

// admits counts e as left out, unless its time on the GPU was measured.
func (w *Writer) admits(e *event.Event) bool {
	w.timelineOf(e).usesGPU = true
	if !hasDuration(e) {
		w.tally.leaveOut(e)
	}
	return hasDuration(e)
}

// addReplay leaves out without a word a replay whose nodes have records, which may come before or after it.
func (w *Writer) addReplay(e *event.Event) {
	line := w.timelineOf(e)
	line.usesGPU = true
	if e.Span.Timing != event.Untimed {
		w.addPlain(e)
	} else if e.Time > line.latestReplay {
		line.bareReplays++
	}
}

func (w *Writer) addKernel(k *launches.Kernel) {
	if launches.IsCollectiveNode(&k.Event) && w.replayed.standsFor(w.timelineOf(&k.Event), &k.Event) {
		return
	}
	// Its product stands for it, as a record or in the tally, unless only the kernel was measured.
	if k.Product.Kind == 0 || hasDuration(&k.Event) && !isMeasured(k.ProductTiming) {
		w.addPlain(&k.Event)
	}
}

func (w *Writer) addPlain(e *event.Event) {
	if w.admits(e) {
		w.addTrace(e, trace{kind: typeCompute, name: jobName(e)})
	}
}

// A trace is what a record says beyond its times.
type trace struct {
	kind uint64
	name string
	// details go into field. The reader needs some, and an empty attention is the one that says nothing.
	field   protowire.Number
	details message
	onHost  bool
}

func (w *Writer) addTrace(e *event.Event, t trace) {
	start, duration := e.Span.Start, e.Span.Duration
	if t.onHost {
		start, duration = e.Time, e.HostDuration.Value
	} else if e.Span.Timing == event.Observed {
		t.name += " (observed)"
		w.tally.observed++
	}
	if t.field == 0 {
		t.field = traceAttention
	}
	line := w.timelineOf(e)
	n := w.count(line, name{text: t.name})
	m := w.record[:0].uint(traceType, t.kind).uint(traceCode, n.code).uint(traceID, n.count).
		uint(traceStart, micros(start)).uint32(traceDuration, length(duration)).nested(t.field, t.details)
	if t.onHost {
		m = m.uint(traceIsHost, 1)
	} else if e.Time > 0 {
		m = m.uint32(traceDelay, micros(e.LaunchDelay().Value))
	}
	w.append(line, fileTraces, m)
}

func micros(ns int64) uint64 { return uint64(max(ns, 0) / 1000) }

// length is never 0, since the reader divides by it.
func length(ns int64) uint64 { return max(micros(ns+500), 1) }
