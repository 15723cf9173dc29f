//go:build linux

package pysample

import (
	"encoding/binary"
	"io"

	"github.com/prometheus/procfs"

	"github.com/gtrace/gtrace/probes/internal/cpython"
)

// idInPThread is where glibc on amd64 keeps a thread's id. Python has it only from 3.11 on.
const idInPThread = 0x2d0

// OwnID returns a thread's id in its own pid namespace, as glibc has it, or 0.
func OwnID(memory io.ReaderAt, t cpython.Thread) int {
	var word [4]byte
	_, _ = memory.ReadAt(word[:], int64(t.PThread+idInPThread)) // no thread has the id 0
	return int(binary.LittleEndian.Uint32(word[:]))
}

// idOf returns a thread's id in gtrace's pid namespace, or 0.
func (p *process) idOf(t *thread) int {
	// It is read each time, since a new thread is apt to get the addresses of one that has ended.
	if own := OwnID(p.memory, t.Thread); own != t.ownID || t.id == 0 {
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
