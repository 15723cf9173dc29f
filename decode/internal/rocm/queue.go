package rocm

import (
	"slices"
	"time"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

const (
	// maxHeld is four of HIP's queues, full.
	maxHeld = 1 << 16
	// maxQueues is what the probes can follow at once.
	maxQueues = 4096
	// claimPatience is how long a thread may take from writing a packet to ringing for it.
	claimPatience = 100 * time.Millisecond
	// patience is how long a packet's record or its times may come after the GPU has moved on.
	patience = time.Second
	// successorPatience is how long a kernel waits for a later packet to show that it has ended.
	successorPatience = 10 * time.Second
	// longestWork is NCCL's usual timeout. Work that is not done by then leaves without a span.
	longestWork = 10 * time.Minute
)

// A queue holds a slot for each packet from the oldest that has no event yet to the newest known of.
type queue struct {
	address, id uint64
	gpu         *job.GPU

	// slots[head:] are those from index base on.
	slots []slot
	head  int
	base  uint64
	// previous is the slot before them.
	previous slot
	// busyUntil is the end of the last span that was more than a bound.
	busyUntil int64
	// read is the read index, and stillAt the latest time at which it is known to have been no higher.
	read    uint64
	stillAt int64
	// movedAt is when it was last seen to have moved.
	movedAt int64
	// No slot from index unwritten on had been reserved at the time unwrittenAt.
	unwritten   uint64
	unwrittenAt int64

	// ordered is the last barrier bit that was seen.
	ordered bool
	// thread is the one that rings the doorbell, unless the queue is shared.
	thread uint32
	shared bool
	// excusing says that records were lost since the last packet.
	excusing bool
}

// A slot is one packet.
type slot struct {
	// work is nil until the packet's record has come.
	work   *job.Pending
	signal *completion
	// copying is the call for whose copy HIP runs this kernel of its own.
	copying *scope
	kernel  bool
	// holdsUp says that the queue has not got past it.
	holdsUp bool
	// ordered says that it waits for all before it, and idle that it is a barrier with nothing else to
	// wait for.
	ordered, idle bool
	// claimed says that its own doorbell has been seen, and inGraph that it came with a graph's replay.
	claimed, inGraph bool
	// excused says that its record is among those that were counted as lost.
	excused bool

	// seen is when its record came, and rung when a doorbell first reached it. A GPU that is busy may
	// run it before that, but not before floor.
	seen, rung, floor int64
	// The read index passed it between takenAfter and takenBy, and taken is the best guess.
	takenAfter, taken, takenBy int64
	// endedBy is when a later packet was known to have begun that had to wait for it.
	endedBy int64
}

func (q *queue) pending() []slot { return q.slots[q.head:] }
func (q *queue) end() uint64     { return q.base + uint64(len(q.pending())) }

func (q *queue) last() *slot {
	if len(q.pending()) == 0 {
		return &q.previous
	}
	return &q.slots[len(q.slots)-1]
}

// wasUnwritten takes a reading of the write index that was made after a time.
func (q *queue) wasUnwritten(index uint64, at int64) {
	if at > q.unwrittenAt {
		q.unwritten, q.unwrittenAt = index, at
	}
	for pending, i := q.pending(), max(index, q.base)-q.base; i < uint64(len(pending)); i++ {
		pending[i].floor = max(pending[i].floor, at)
	}
}

func (q *queue) rungBy(thread uint32) {
	q.shared = q.shared || q.thread != 0 && q.thread != thread
	q.thread = thread
}

func (q *queue) excuseMissing() {
	q.excusing = true
	for i := range q.pending() {
		q.pending()[i].excused = true
	}
}

// queueOf returns a queue. One that is new starts at an index.
func (d *Decoder) queueOf(address, id, first uint64) (q *queue, isNew bool) {
	if q = d.queues[address]; q != nil && q.id == id {
		return q, false
	}
	if q == nil && len(d.listed) == maxQueues {
		q = d.listed[0]
	}
	if q != nil {
		d.closeQueue(q)
		delete(d.queues, q.address)
		d.listed = slices.DeleteFunc(d.listed, func(other *queue) bool { return other == q })
	}
	q = &queue{address: address, id: id, base: first, read: first, ordered: true, excusing: d.process.BackSince(record.Work) != 0}
	d.queues[address], d.listed = q, append(d.listed, q)
	return q, true
}

// reach returns the slot of an index, and makes those before it. It returns nil if the index has had
// its event.
func (d *Decoder) reach(q *queue, index uint64) *slot {
	if index < q.base {
		return nil
	}
	if index >= q.end() && index-q.end() >= maxHeld/2 {
		d.release(q, len(q.pending()))
		if !q.excusing {
			d.countMissing(index-q.base, d.process.Now())
		}
		q.base, q.read, q.previous = index, index, slot{floor: q.previous.floor}
	}
	if q.head > len(q.slots)/2 {
		n := copy(q.slots, q.pending())
		clear(q.slots[n:])
		q.slots, q.head = q.slots[:n], 0
	}
	for range max(int(index-q.base)+1-len(q.pending()), 0) {
		s := slot{rung: d.process.Now(), floor: q.last().floor, ordered: q.ordered, excused: q.excusing}
		if q.end() >= q.unwritten {
			s.floor = max(s.floor, q.unwrittenAt)
		}
		q.slots = append(q.slots, s)
		d.held++
	}
	return &q.pending()[index-q.base]
}

// drain emits the packets at the queue's head of which no more will be learnt.
func (d *Decoder) drain(q *queue) {
	n, pending := 0, q.pending()
	for n < len(pending) && pending[n].settled(d.process.Now(), d.firmware.movesAtStart()) {
		n++
	}
	if n > 0 && n < len(pending) && pending[n-1].needs(&pending[n], d.process.Now()) {
		n--
	}
	d.release(q, n)
	for d.held > maxHeld {
		longest := slices.MaxFunc(d.listed, func(a, b *queue) int { return len(a.pending()) - len(b.pending()) })
		d.release(longest, min(len(longest.pending()), maxHeld/64))
	}
}

func (s *slot) settled(now int64, atStart bool) bool {
	waited := func(since int64, limit time.Duration) bool { return since != 0 && now-since > int64(limit) }
	switch c := s.signal; {
	case s.work == nil:
		return waited(s.takenBy, patience)
	case !s.claimed && !waited(s.seen, claimPatience):
		return false
	case s.copying != nil && !s.copying.ended:
		return waited(s.seen, longestWork)
	case c != nil && c.doneBy != 0:
		return !c.lacksClock() || waited(c.doneBy, patience)
	case s.takenBy == 0:
		return waited(s.seen, longestWork)
	case c != nil && c.timed && !c.abandoned:
		return waited(s.endedBy, patience) || waited(s.takenBy, longestWork) || !s.kernel && waited(s.takenBy, patience)
	}
	return !s.kernel || s.endedBy != 0 || waited(s.takenBy, longestWork) || !atStart && waited(s.takenBy, successorPatience)
}

// needs reports whether a kernel that is settled by itself still waits for the packet behind it. That
// one's times improve on its estimate, and its not being taken may mean that the kernel still runs.
func (s *slot) needs(next *slot, now int64) bool {
	if !s.kernel || s.signal != nil {
		return false
	}
	return next.signal != nil && next.takenBy != 0 || s.endedBy == 0 && next.idle && now-s.seen <= int64(longestWork)
}

// release emits the first n packets as they stand.
func (d *Decoder) release(q *queue, n int) {
	for range n {
		s := &q.pending()[0]
		switch {
		case s.work != nil:
			d.emit(q, s)
		case !s.excused:
			d.countMissing(1, s.rung)
		}
		q.previous, *s = *s, slot{}
		q.previous.work, q.previous.signal, q.previous.copying = nil, nil, nil
		q.head, q.base, d.held = q.head+1, q.base+1, d.held-1
	}
}

func (d *Decoder) emit(q *queue, s *slot) {
	e := s.work
	if !s.claimed && !s.inGraph && q.shared {
		e.TID, e.Thread, e.Stream = 0, "", ""
		job.Stack{}.Give(e)
	}
	if s.copying != nil && s.copying.work == 1 {
		e.Bytes, e.Direction = s.copying.bytes, directionName(s.copying.direction)
	}
	if span, ok := s.signal.span(s.floor); ok {
		if e.Span = span; s.kernel {
			d.firmware.weighTimed(s, span)
		}
	} else if s.holdsUp {
		d.process.MarkUnfinished(e)
		e.Span = d.estimateSoFar(q)
	} else if s.kernel {
		e.Span = d.estimate(q)
		d.noteEstimate(s)
	}
	if e.Span.Timing >= event.Observed {
		q.busyUntil = e.Span.End()
	}
	d.process.Emit(e)
}

// closeQueue emits all that a queue holds. The poller may have seen it run on after the probes stopped.
func (d *Decoder) closeQueue(q *queue) {
	pending := q.pending()
	for i := len(pending) - 1; i >= 0 && pending[i].work == nil && !pending[i].settled(d.process.Now(), d.firmware.movesAtStart()); i-- {
		pending[i].excused = true
	}
	d.release(q, len(pending))
}

func (d *Decoder) sweepQueues() {
	for _, q := range d.listed {
		if pending := q.pending(); len(pending) > 0 && pending[0].work != nil && d.process.Now()-pending[0].seen > int64(longestWork) {
			d.markHoldUp(q)
		}
		if d.drain(q); len(q.pending()) == 0 {
			q.slots, q.head = nil, 0 // a queue that was once long would keep its memory for good
		}
	}
}
