//go:build linux

package poller

import (
	"encoding/binary"
	"slices"
	"sync"
	"time"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/bpf"
	"github.com/gtrace/gtrace/probes/internal/kernel"
	"github.com/gtrace/gtrace/probes/internal/recorder"
	"github.com/gtrace/gtrace/probes/internal/rocr"
)

// retryInterval is how long a queue that could not be read is left alone.
const retryInterval = 100 * time.Millisecond

// A Process is what is watched of one process.
type Process struct {
	traced bpf.Process
	poller *Poller
	out    *recorder.Recorder
	memory memory

	queues []queue
	// polled is when the last reading began.
	polled int64
	// These are kept so that a round allocates nothing unless a queue has moved.
	spots []spot
	tail  []byte

	// signals holds a number for each, which changes when it is used again.
	signalMutex sync.Mutex
	signals     map[uint64]uint64
	signalUses  uint64
}

type queue struct {
	bpf.Queue
	// The indexes are the last ones read, if known.
	readIndex, writeIndex uint64
	known, gone           bool
	// retryAt is set for a queue that could not be read.
	retryAt       int64
	onlyInTheFile bool
}

// setQueues takes the queues of all processes.
func (p *Process) setQueues(all []bpf.Queue) {
	before := map[bpf.Queue]queue{}
	for _, q := range p.queues {
		before[q.Queue] = q
	}
	p.queues = nil
	for _, listed := range all {
		if listed.Process == p.traced.Handle {
			q := before[listed]
			q.Queue = listed
			p.queues = append(p.queues, q)
		}
	}
}

// ForgetQueue says that a queue is being destroyed. It is safe for concurrent use.
func (p *Process) ForgetQueue(address, id uint64) {
	p.poller.mutex.Lock()
	defer p.poller.mutex.Unlock()
	destroyed := bpf.Queue{Process: p.traced.Handle, Address: address, ID: id}
	p.poller.programs.ForgetQueue(destroyed) // it may not have been listed yet
	p.dropQueues(func(q queue) bool { return q.Queue == destroyed })
}

func (p *Process) dropQueues(gone func(queue) bool) {
	p.queues = slices.DeleteFunc(p.queues, func(q queue) bool {
		if !gone(q) {
			return false
		}
		p.poller.programs.ForgetQueue(q.Queue)
		return true
	})
}

// pollQueues records the indexes that have moved, and reports whether any queue has work.
func (p *Process) pollQueues() (busy bool) {
	if len(p.queues) == 0 {
		return false
	}
	const from, size = rocr.QueueID, rocr.QueueReadIndex + 8 - rocr.QueueID
	p.spots, p.tail = p.spots[:0], p.tail[:0]
	began := kernel.Now()
	for _, q := range p.queues {
		if q.retryAt <= began {
			p.spots = append(p.spots, spot{address: q.Address + from, onlyInTheFile: q.onlyInTheFile})
		}
	}
	p.memory.read(p.spots, size)

	spots := p.spots
	for i := range p.queues {
		q := &p.queues[i]
		if q.retryAt > began {
			continue
		}
		s := spots[0]
		if spots = spots[1:]; s.data == nil {
			q.retryAt, q.known, q.onlyInTheFile = began+int64(retryInterval), false, false
			continue
		}
		word := func(offset int) uint64 { return binary.LittleEndian.Uint64(s.data[offset-from:]) }
		if q.gone = word(rocr.QueueID) != q.ID; q.gone {
			continue
		}
		q.onlyInTheFile = s.onlyInTheFile
		read, written := word(rocr.QueueReadIndex), word(rocr.QueueWriteIndex)
		// An index only grows, so the first reading is also a limit on what it was before.
		if !q.known {
			q.readIndex, q.writeIndex = read, written
		}
		if !q.known || read != q.readIndex || written != q.writeIndex {
			p.tail = record.Progress{Queue: q.Address, QueueID: q.ID, Before: q.readIndex, After: read, WrittenBefore: q.writeIndex}.Append(p.tail)
		}
		q.readIndex, q.writeIndex, q.known = read, written, true
		busy = busy || read < written
	}
	p.dropQueues(func(q queue) bool { return q.gone })
	if len(p.tail) > 0 {
		// A reading that finds no room only leaves the next one's estimates wider.
		p.out.Offer(record.QueueProgress, p.traced.Handle, record.Fields{record.ProgressBegan: uint64(began), record.ProgressPrevious: uint64(p.polled)}, p.tail)
	}
	p.polled = began
	return busy || len(p.tail) > 0
}
