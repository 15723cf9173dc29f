package python

import (
	"strings"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// maxStacks is far more than the lines from which one job asks for data.
const maxStacks = 256

// A loader makes ranges of the stretches that threads were seen to spend in a DataLoader.
type loader struct {
	process *job.Process
	open    map[uint32]*job.Pending
	// stacks lets the events of one line share a slice.
	stacks map[string][]string
}

func timeOf(h job.Hit) int64 { return min(int64(h.OrZero(record.LoaderTime)), h.Time()) }

func (l *loader) enter(h job.Hit) {
	if len(l.open) >= maxOpen {
		return
	}
	thread := l.process.Thread(uint32(h.OrZero(record.LoaderThread)))
	e := l.process.NewFact(event.KindRange, event.DataLoader, timeOf(h))
	e.TID, e.Thread, e.Sampled, e.Stack = int(thread.ID), thread.Name, true, l.stack(h.Tail())
	l.open[thread.ID] = e
}

func (l *loader) stack(text []byte) []string {
	stack, known := l.stacks[string(text)]
	if !known && len(text) > 0 {
		if len(l.stacks) >= maxStacks {
			clear(l.stacks)
		}
		key := string(text)
		stack = strings.Split(key, "\x00")
		l.stacks[key] = stack
	}
	return stack
}

func (l *loader) leave(h job.Hit) {
	thread := uint32(h.OrZero(record.LoaderThread))
	if e := l.open[thread]; e != nil {
		delete(l.open, thread)
		// The thread's first probe may have come since, and brought its name.
		e.Thread, e.HostDuration = l.process.Thread(thread).Name, event.Some(max(timeOf(h)-e.Time, 0))
		l.process.Emit(e)
	}
}

func (l *loader) lose(h job.Hit) {
	e := l.process.NewFact(event.KindLost, "DataLoader samples", timeOf(h))
	e.Count, e.HostDuration = h.Optional(record.LoaderCount), event.Some(h.Time()-e.Time)
	e.Message, e.Cure = "the capture could not be written fast enough", "write it to a faster disk"
	l.process.Emit(e)
}

func (l *loader) finish() {
	for _, thread := range threadsOf(l.open) {
		l.process.MarkUnfinished(l.open[thread])
		l.process.Emit(l.open[thread])
	}
	clear(l.open)
}
