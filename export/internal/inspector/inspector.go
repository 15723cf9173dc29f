// Package inspector writes collectives as the JSON lines of NCCL's Inspector, in a log for each process.
//
// docs/reference/other-tools.md says what the records hold, and where they differ from Inspector's.
package inspector

import (
	"maps"

	"github.com/gtrace/gtrace/internal/event"
)

// maxCounters bounds the communicators whose sends and receives are being numbered.
const maxCounters = 1 << 16

// A Writer writes one folder. It is not safe for concurrent use.
type Writer struct {
	folder folder
	// transfers counts the sends and receives of each communicator, which NCCL does not number.
	transfers map[commKey]uint64
	encoder   encoder
	tally     tally
	closed    bool
}

type commKey struct {
	process event.ProcessID
	id      uint64
	rank    int
}

// New returns a Writer that gets its files from create. Unless Close succeeds, the caller has to
// abort them.
func New(create func() (File, error)) *Writer {
	return &Writer{folder: newFolder(create), transfers: map[commKey]uint64{}}
}

// Write adds an event. It keeps no reference to e. After an error, every call returns that error.
func (w *Writer) Write(e *event.Event) error {
	w.tally.see(e)
	switch {
	case w.folder.err != nil || e.Process == nil:
	case e.Kind == event.KindCollective && !e.Captured && !e.Status.OK:
		w.addCollective(e)
	case e.Kind == event.KindProcess && w.folder.has(e.Process.ID):
		maps.DeleteFunc(w.transfers, func(k commKey, _ uint64) bool { return k.process == e.Process.ID })
	}
	return w.folder.err
}

func (w *Writer) addCollective(e *event.Event) {
	r := recordOf(e)
	if r.isTransfer() {
		r.number = w.numberTransfer(&r)
	}
	if e.Span.Timing != event.Device && r.needsNoKernel() {
		w.tally.kernelless++
		return
	}
	if e.Span.Timing != event.Device || e.Span.Duration <= 0 || e.Unfinished {
		w.tally.untimed++
		return
	}
	l := w.folder.logOf(r.process)
	if l == nil {
		w.tally.unlisted++
		return
	}
	// Only the next record tells whether one that was timed by its kernel had that kernel to itself.
	if held := l.held; held != nil {
		if r.mechanism == byKernel && r.launch != 0 && r.launch == held.launch && r.process == held.process {
			held.mechanism, r.mechanism = bySharedKernel, bySharedKernel
		}
		w.write(l, held)
		l.held = nil
	}
	if r.mechanism == byChannels {
		w.write(l, &r)
	} else {
		l.held = new(r)
	}
}

func (w *Writer) numberTransfer(r *record) event.Optional[uint64] {
	key := commKey{r.process, r.comm.Handle, r.comm.Rank.Value}
	if r.comm.Hash.OK {
		key.id = r.comm.Hash.Value
	}
	count, known := w.transfers[key]
	if !known && len(w.transfers) >= maxCounters {
		return event.Optional[uint64]{}
	}
	w.transfers[key] = count + 1
	return event.Some(count + 1)
}

func (w *Writer) write(l *log, r *record) {
	w.tally.count(r)
	w.folder.append(l, w.encoder.line(r))
}

// Close completes the logs and gives them their names.
func (w *Writer) Close() error {
	if w.closed {
		return w.folder.err
	}
	w.closed = true
	for _, l := range w.folder.logs {
		if l.held != nil {
			w.write(l, l.held)
		}
	}
	w.folder.commit()
	return w.folder.err
}
