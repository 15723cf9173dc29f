//go:build linux

package cpython

import "errors"

// A Thread is a thread that has a PyThreadState.
type Thread struct {
	State, PThread uint64
	// NativeID is the thread's id in the job's pid namespace, or 0 before 3.11. Early releases of 3.11
	// leave the parent's id in a forked child.
	NativeID int
}

const maxThreads = 1 << 14

// Threads lists the interpreter's threads, newest first. It may fail while one starts or ends.
func (i *Interpreter) Threads() ([]Thread, error) {
	var threads []Thread
	size := max(i.at.next, i.at.interpreter, i.at.ThreadID, i.at.nativeID) + 8
	seen := map[uint64]bool{}
	for address := i.memory.pointer(i.state, i.at.threads); address != 0; {
		state, ok := i.memory.read(address, size)
		if !ok || state.word(i.at.interpreter) != i.state || seen[address] || len(seen) == maxThreads {
			return nil, errors.New("the list of Python's threads is broken")
		}
		seen[address] = true
		thread := Thread{State: address, PThread: state.word(i.at.ThreadID)}
		if i.at.nativeID != Absent {
			thread.NativeID = state.int32(i.at.nativeID)
		}
		threads = append(threads, thread)
		address = state.word(i.at.next)
	}
	return threads, nil
}
