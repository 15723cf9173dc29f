package rocm

import (
	"time"

	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

func (d *Decoder) progress(h job.Hit) {
	for tail := h.Tail(); len(tail) >= record.ProgressSize; tail = tail[record.ProgressSize:] {
		p := record.ProgressAt(tail)
		q := d.queues[p.Queue]
		if q == nil || q.id != p.QueueID {
			continue
		}
		q.wasUntaken(p.Before, int64(h.OrZero(record.ProgressPrevious)))
		q.wasUnwritten(p.WrittenBefore, int64(h.OrZero(record.ProgressPrevious)))
		d.advance(q, p.After, int64(h.OrZero(record.ProgressBegan)), h.Time())
		d.drain(q)
	}
}

// waited takes a packet that the host has waited for. The job may end before the poller sees that.
func (d *Decoder) waited(q *queue, index uint64) {
	if d.queues[q.address] == q {
		d.advance(q, index+1, 0, d.process.Now())
		d.drain(q)
	}
}

// advance takes a reading of a queue's read index that was made between two times.
func (d *Decoder) advance(q *queue, read uint64, after, by int64) {
	if read <= q.read {
		q.stillAt = max(q.stillAt, after)
		return
	}
	known := q.end()
	d.reach(q, read-1)
	pending := q.pending()
	for index := max(q.read, q.base); index < read; index++ {
		i := int(index - q.base)
		s, before := &pending[i], &q.previous
		if i > 0 {
			before = &pending[i-1]
		}
		if index >= known { // its doorbell has yet to be seen
			s.rung = q.stillAt
		}
		s.takenAfter, s.takenBy = q.stillAt, by
		d.firmware.weigh(before, s)
		for j := i - 1; s.ordered && j >= 0 && pending[j].endedBy == 0; j-- {
			pending[j].endedBy = by
		}
	}
	first := q.read
	q.read, q.stillAt, q.movedAt = read, max(q.stillAt, after), by
	q.guessTaken(first)
}

// wasUntaken says that the read index was no higher than an index at a time. The poller tells of that
// only once the index has moved, which a doorbell may have shown first.
func (q *queue) wasUntaken(index uint64, at int64) {
	if index > q.read {
		return
	}
	q.stillAt = max(q.stillAt, at)
	taken := q.takenSince(index)
	for i := range taken {
		taken[i].takenAfter = min(max(taken[i].takenAfter, at), taken[i].takenBy)
	}
	q.guessTaken(index)
}

// takenSince returns the pending slots from an index up to the read index.
func (q *queue) takenSince(index uint64) []slot {
	return q.pending()[max(index, q.base)-q.base : max(q.read, q.base)-q.base]
}

// guessTaken lets the packets that one reading found gone share the time since the reading before it.
func (q *queue) guessTaken(first uint64) {
	taken, before := q.takenSince(first), q.previous.taken
	if first > q.base {
		before = q.pending()[first-q.base-1].taken
	}
	for i, end := 0, 0; i < len(taken); i++ {
		s := &taken[i]
		for end < len(taken) && (end <= i || taken[end].takenBy == s.takenBy) {
			end++
		}
		from := min(max(s.takenAfter, s.rung, before), s.takenBy)
		s.taken = from + (s.takenBy-from)/int64(end-i+1)
		before = s.taken
	}
}

// firmware weighs whether the read index passes a kernel as it starts or as it ends, which HSA leaves
// open. The packet that is seen to linger at the head of a queue tells: a kernel with nothing to wait
// for, or the barrier behind one.
type firmware struct{ atStart, atEnd int64 }

// heaviestVote keeps one stall from outweighing all else.
const heaviestVote = int64(2 * time.Millisecond)

func (f *firmware) weigh(before, s *slot) {
	lingered := min(s.takenAfter-max(s.rung, before.takenBy), heaviestVote)
	switch {
	case lingered <= 0:
	case s.kernel && before.idle:
		f.atEnd += lingered
	case s.idle && before.kernel && s.rung <= before.takenBy:
		f.atStart += lingered
	}
}

// weighTimed takes a kernel whose true times are known, and so shows which of them the index moved at.
func (f *firmware) weighTimed(s *slot, span event.Span) {
	if s.takenBy != 0 {
		f.atStart += min(max(span.End()-s.takenBy, 0), heaviestVote)
		f.atEnd += min(max(s.takenAfter-span.Start, 0), heaviestVote)
	}
}

func (f *firmware) movesAtStart() bool { return f.atStart > f.atEnd }

// markHoldUp finds the packet that a queue has not got past for some time, if there is one.
func (d *Decoder) markHoldUp(q *queue) {
	pending := q.pending()
	i := int(max(q.read, q.base) - q.base)
	if i >= len(pending) || pending[i].work == nil {
		return
	}
	s := &pending[i]
	if i > 0 {
		// Where the index moves at the start, what runs is the packet before it.
		if before := &pending[i-1]; before.work != nil && !before.idle && (s.idle && before.kernel || d.firmware.movesAtStart()) {
			s = before
		}
	}
	s.holdsUp = (s.signal == nil || s.signal.doneBy == 0) && d.process.Now()-max(s.rung, q.movedAt) > int64(patience)
}

func (d *Decoder) countMissing(packets uint64, since int64) {
	if d.missing == 0 {
		d.missingSince = since
	}
	d.missing += packets
}

func (d *Decoder) reportMissing() {
	if d.missing == 0 {
		return
	}
	e := d.process.NewFact(event.KindLost, "packets unseen", d.missingSince)
	e.Count, e.HostDuration = event.Some(d.missing), event.Some(int64(0))
	e.Message = "the GPU ran packets that gtrace could not read: their doorbell bypassed ROCr, or their slots were used again too soon"
	e.Cure = "start the job without DEBUG_CLR_DIRECT_DOORBELL"
	d.missing = 0
	d.process.Emit(e)
}
