// Package perfetto writes events as a trace in Perfetto's native format.
//
// The trace is streamed in the order in which the events arrive, and Perfetto sorts it on loading.
// docs/reading-the-trace.md says what it looks like.
package perfetto

import (
	"errors"
	"fmt"
	"io"

	"github.com/gtrace/gtrace/internal/event"
)

const (
	// maxRows bounds each table of rows and that of processes. One that is forgotten and then comes
	// back is drawn anew, beside the old.
	maxRows = 1 << 14
	// maxUndated is how many events without a time may wait for the first with one.
	maxUndated = 1024
)

var errClosed = errors.New("write Perfetto trace: already closed")

// A Writer writes one trace. It is not safe for concurrent use.
type Writer struct {
	// Channels asks for a row for each of a communicator's channels. It is set before the first Write.
	Channels bool

	enc                  *encoder
	closed, drewChannels bool

	processes  table[event.ProcessID, process]
	threads    table[threadKey, nestedRow]
	streams    table[streamKey, stream]
	comms      table[commKey, communicator]
	channels   table[channelKey, flatRow]
	counters   table[counterKey, uint64]
	gpuRows    table[gpuRowKey, flatRow]
	activities table[activityKey, flatRow]
	bursts     table[burstKey, burst]
	pids       pidSet
	// remarks is the group for the losses and notes that have no other.
	remarks uint64
	// findings is the group of those, once there is one.
	findings uint64

	lastFlow uint64
	// earliest is the least Time so far, and 0 before the first. latest is the last end.
	earliest, latest int64
	undated          []event.Event
	label            []byte
}

// New returns a Writer that writes to out in large blocks.
func New(out io.Writer) *Writer {
	w := &Writer{enc: newEncoder(out)}
	w.processes = newTable[event.ProcessID](maxRows, w.retireProcess)
	w.threads = newTable[threadKey, nestedRow](maxRows, nil)
	w.streams = newTable[streamKey](maxRows, w.drawPending)
	w.comms = newTable[commKey](maxRows, w.retireCommunicator)
	w.channels = newTable[channelKey, flatRow](maxRows, nil)
	w.counters = newTable[counterKey, uint64](maxRows, nil)
	w.gpuRows = newTable[gpuRowKey, flatRow](maxRows, nil)
	w.activities = newTable[activityKey, flatRow](maxRows, nil)
	w.bursts = newTable[burstKey](maxBursts, w.drawBurst)
	w.remarks = w.enc.newUUID()
	w.enc.describe(track{uuid: w.remarks, name: "gtrace: losses and notes"})
	return w
}

// Write adds an event. It keeps no reference to e. After an error, every call returns that error.
func (w *Writer) Write(e *event.Event) error {
	if w.closed {
		return errClosed
	}
	if !isDrawn(e) {
		return w.err()
	}
	if e.Time <= 0 {
		w.writeUndated(e)
		return w.err()
	}
	if w.earliest == 0 {
		w.start(e.Time)
	}
	w.earliest, w.latest = min(w.earliest, e.Time), max(w.latest, e.Time+e.HostDuration.Value, e.Span.End())
	w.draw(e)
	return w.err()
}

// Close completes the trace. It does not close the underlying writer.
func (w *Writer) Close() error {
	if w.closed {
		return w.err()
	}
	w.closed = true
	if w.earliest == 0 {
		w.start(1)
	}
	w.streams.retireAll()
	w.comms.retireAll()
	w.bursts.retireAll()
	w.padIntoRankOrder()
	w.processes.retireAll()
	w.enc.flush()
	return w.err()
}

// Slices returns how many slices and instants have been written. It is final after Close.
func (w *Writer) Slices() int { return w.enc.slices }

func (w *Writer) err() error {
	if w.enc.err != nil {
		return fmt.Errorf("write Perfetto trace: %w", w.enc.err)
	}
	return nil
}

func (w *Writer) start(now int64) {
	w.earliest = now
	w.enc.clocks(now)
	for i := range w.undated {
		w.writeUndated(&w.undated[i])
	}
	w.undated = nil
}

// writeUndated puts an event without a time, such as a note about the whole capture, at the start
// of the trace. At time 0 it would squeeze everything else into one pixel.
func (w *Writer) writeUndated(e *event.Event) {
	dated := *e
	if w.earliest == 0 && len(w.undated) < maxUndated {
		// These may be reused with the event.
		dated.Stack, dated.Collective, dated.Cost = nil, nil, nil
		dated.Packet, dated.Driver, dated.Activity = clone(e.Packet), clone(e.Driver), clone(e.Activity)
		dated.GEMM, dated.Attention, dated.Collection = nil, clone(e.Attention), clone(e.Collection)
		w.undated = append(w.undated, dated)
		return
	}
	dated.Time = w.earliest
	w.draw(&dated)
}

func clone[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

// isDrawn leaves out what comes by the thousand and says nothing about time.
func isDrawn(e *event.Event) bool {
	switch e.Kind {
	case event.KindKernelSymbol, event.KindSample:
		return false
	case event.KindCodeObject:
		return e.Name != "present"
	default:
		return true
	}
}

func (w *Writer) draw(e *event.Event) {
	if w.enc.strings.full() {
		w.enc.resetStrings()
	}
	if e.Kind == event.KindCounter && e.Process == nil {
		w.drawGPUCounter(e)
		return
	}
	owner := e.Process
	if e.Kind == event.KindKFD && owner == nil {
		owner = wholeMachine
	}
	p := w.process(owner)
	if e.Kind == event.KindProcess || e.Kind == event.KindLost || e.Kind == event.KindNote {
		w.drawCoverage(p, e)
		return
	}
	if p.uuid == 0 {
		w.openGroup(p)
	}
	switch {
	case e.Kind == event.KindCounter:
		w.drawCounter(p.uuid, e, e.GPU)
	case e.Kind == event.KindKFD:
		w.drawDriverEvent(p, e)
	case e.Kind == event.KindActivity:
		w.drawActivity(p, e)
	case e.Kind == event.KindGEMM || e.Kind == event.KindAttention:
		w.drawProduct(p, e)
	case e.Packet != nil:
		w.drawPacket(p, e)
	case !reachedGPU(e):
		w.drawHostOnly(p, e)
	case isROCrCopy(e):
		w.drawEngineCopy(p, e)
	case e.Kind == event.KindCollective:
		w.drawCollective(p, e)
	default:
		w.drawStreamWork(p, e)
	}
}

// reachedGPU tells whether a call gave the GPU work, as far as is known.
func reachedGPU(e *event.Event) bool {
	switch e.Kind {
	case event.KindCollective, event.KindKernel, event.KindCopy, event.KindMemset, event.KindGraph:
		return e.Span.Timing != event.Untimed || !e.Captured && !e.Status.OK
	default:
		return false
	}
}
