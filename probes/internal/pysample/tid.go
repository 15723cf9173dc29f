//go:build linux

package pysample

import (
	"encoding/binary"

	"github.com/prometheus/procfs"
)

// idInPThread is where glibc on amd64 keeps a thread's id. Python has it only from 3.11 on.
const idInPThread = 0x2d0

// idOf returns a thread's id in gtrace's pid namespace, or 0.
func (p *process) idOf(t *thread) int {
	// It is read each time, since a new thread is apt to get the addresses of one that has ended.
	var word [4]byte
	_, _ = p.memory.ReadAt(word[:], int64(t.PThread+idInPThread)) // no thread has the id 0
	if own := int(binary.LittleEndian.Uint32(word[:])); own != t.ownID || t.id == 0 {
		ids := idsByOwn(p.pid)
		if t.ownID, t.id = own, ids[own]; t.id == 0 {
			t.id = ids[t.NativeID]
		}
	}
	return t.id
}

// idsByOwn maps the ids that a process's threads have in its own pid namespace to those in gtrace's.
func idsByOwn(pid int) map[int]int {
	ids := map[int]int{}
	threads, _ := procfs.AllThreads(pid) // a process that has ended has none
	for _, thread := range threads {
		status, err := thread.NewStatus()
		if n := len(status.NSpids); err == nil && n > 0 {
			ids[int(status.NSpids[n-1])] = thread.PID
		} else if err == nil {
			ids[thread.PID] = thread.PID
		}
	}
	return ids
}
