//go:build linux

package bpf

import "fmt"

// A Queue is an AMD GPU's queue whose doorbell a traced process has rung. It may be gone by now.
type Queue struct {
	// Process is a handle.
	Process     uint32
	Address, ID uint64
}

// QueuesSeen returns a number that changes when there is a new Queue. It makes no system call.
func (p *Programs) QueuesSeen() (n uint64) {
	_ = p.objects.QueuesSeen.Get(&n) // it fails only for the wrong size
	return n
}

// Queues returns the queues that were rung most recently.
func (p *Programs) Queues() ([]Queue, error) {
	var queues []Queue
	var key gtraceQueueKey
	var cursor gtraceCursor
	entries := p.objects.Cursors.Iterate()
	for entries.Next(&key, &cursor) {
		queues = append(queues, Queue{Process: uint32(key.Process), Address: key.Address, ID: cursor.QueueId})
	}
	if err := entries.Err(); err != nil {
		return nil, fmt.Errorf("list the queues: %w", err)
	}
	return queues, nil
}

// ForgetQueue drops a queue that is gone, unless another has its address by now.
func (p *Programs) ForgetQueue(q Queue) {
	key := gtraceQueueKey{Process: uint64(q.Process), Address: q.Address}
	var cursor gtraceCursor
	if p.objects.Cursors.Lookup(key, &cursor) == nil && cursor.QueueId == q.ID {
		_ = p.objects.Cursors.Delete(key) // it may have been pushed out meanwhile
	}
}

// ForgetQueuesOf has a process's queues read as if they were new, and not from where their last doorbell was seen.
func (p *Programs) ForgetQueuesOf(process Process) {
	// A list that changes while it is read may come out short.
	const attempts = 4
	for range attempts {
		queues, err := p.Queues()
		for _, q := range queues {
			if q.Process == process.Handle {
				p.ForgetQueue(q)
			}
		}
		if err == nil {
			return
		}
	}
}
