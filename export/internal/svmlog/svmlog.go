// Package svmlog writes the events of AMD's driver as ROCr does under HSA_SVM_PROFILE.
package svmlog

import (
	"bufio"
	"container/heap"
	"io"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/smi"
)

// maxHeld bounds the lines that wait to be sorted. An event arrives at its end, so the start of one
// that outlasts this many others is written late.
const maxHeld = 1 << 16

// kinds gives the lines for an event's start and end. A moment has only the first.
var kinds = map[string][2]smi.Kind{
	event.Migrate:            {smi.MigrateStart, smi.MigrateEnd},
	event.PageFault:          {smi.PageFaultStart, smi.PageFaultEnd},
	event.QueueEviction:      {smi.QueueEviction, smi.QueueRestore},
	event.RestoreRescheduled: {smi.Rescheduled},
	event.Unmap:              {smi.Unmap},
}

// A Writer writes lines in the order of their times. It is not safe for concurrent use.
type Writer struct {
	out    *bufio.Writer
	held   lines
	serial uint64
	text   []byte
}

// New returns a Writer that writes to w.
func New(w io.Writer) *Writer { return &Writer{out: bufio.NewWriterSize(w, 64<<10)} }

// Write takes the lines of an event that the log has room for, and passes over any other.
func (w *Writer) Write(e *event.Event) error {
	d := e.Driver
	if d == nil || !d.Boottime.OK || d.Tracepoint != "" {
		return nil
	}
	l := smi.Line{
		Time: d.Boottime, GPU: d.GPU, From: d.From, To: d.To, Address: e.Address, Bytes: e.Bytes,
		Trigger: d.Trigger, Access: d.Access, Outcome: d.Outcome,
	}
	pair := kinds[e.Name]
	if e.Kind == event.KindLost {
		// The lines from before a loss were read at its end, and must not come after it.
		pair[0], l.Count = smi.Dropped, e.Count
		l.Time.Value += e.HostDuration.Value
	}
	if !d.StartUnseen {
		w.hold(pair[0], &l)
	}
	if !e.Unfinished {
		l.Time.Value += e.Span.Duration
		l.Error = d.Error.Value
		w.hold(pair[1], &l)
	}
	return w.writeDownTo(maxHeld)
}

func (w *Writer) hold(kind smi.Kind, l *smi.Line) {
	l.Kind = kind
	if w.text = smi.AppendLog(w.text[:0], l); len(w.text) > 0 {
		w.serial++
		heap.Push(&w.held, line{l.Time.Value, w.serial, string(w.text)})
	}
}

func (w *Writer) writeDownTo(held int) error {
	for len(w.held) > held {
		if _, err := w.out.WriteString(heap.Pop(&w.held).(line).text); err != nil {
			return err
		}
	}
	return nil
}

// Empty reports whether no event has given a line.
func (w *Writer) Empty() bool { return w.serial == 0 }

// Close writes what is held, and leaves the underlying writer open.
func (w *Writer) Close() error {
	if err := w.writeDownTo(0); err != nil {
		return err
	}
	return w.out.Flush()
}

type line struct {
	time   int64
	serial uint64
	text   string
}

// lines is a heap, with the earliest on top.
type lines []line

func (h lines) Len() int      { return len(h) }
func (h lines) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *lines) Push(x any)   { *h = append(*h, x.(line)) }

func (h lines) Less(i, j int) bool {
	return h[i].time < h[j].time || h[i].time == h[j].time && h[i].serial < h[j].serial
}

func (h *lines) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
