package nccl

import (
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/record"
)

const (
	// maxWatched is above the operations that NCCL lets a network thread have outstanding.
	maxWatched = 2048
	// maxStackDepth bounds a network thread's frames and thread-local storage. Stacks are larger.
	maxStackDepth = 1 << 20
)

// A watchedLaunch is a kernel whose collectives have this range of operation numbers.
type watchedLaunch struct {
	first, end uint64
	progress   *job.Progress
}

// watch lets the network thread's reports time a kernel. One that also carries sends and receives
// may run on after its collectives, and keeps its bound.
func (p *plan) watch(kernel *job.Pending) {
	if !p.onlyTasks || !p.usesProxy || !p.firstOp.OK || p.comm.proxyThread == 0 {
		return
	}
	if len(p.comm.watched) >= maxWatched {
		p.comm.watched = p.comm.watched[1:]
	}
	kernel.Progress = new(job.Progress)
	p.comm.watched = append(p.comm.watched, watchedLaunch{p.firstOp.Value, p.firstOp.Value + p.ops, kernel.Progress})
}

// proxyDone notes progress. An operation does not point to its communicator, but each communicator
// has its own network thread, and a pthread_t is an address just above its thread's stack.
func (d *Decoder) proxyDone(h job.Hit) {
	op, ok := h.Get(record.ProxyOp)
	if !ok || op%2 != 0 {
		return
	}
	for _, c := range d.comms {
		if c.proxyThread-h.OrZero(record.ProxyStack) > maxStackDepth {
			continue
		}
		for i := len(c.watched) - 1; i >= 0 && op/2 < c.watched[i].end; i-- {
			if w := c.watched[i]; w.first <= op/2 {
				if w.progress.Last = h.Time(); w.progress.First == 0 {
					w.progress.First = h.Time()
				}
			}
		}
	}
}
