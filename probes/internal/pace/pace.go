//go:build linux

// Package pace runs a thread that looks at a job again and again, within a share of one core.
package pace

import (
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// longestNap keeps Close prompt.
const longestNap = 50 * time.Millisecond

// A Budget says what a Thread may take.
type Budget struct {
	// CoreShare includes waking up.
	CoreShare float64
	// Rounds is how many the cost is averaged over, so that a slow one leaves no long blind spot.
	Rounds int
}

// A Thread is an operating-system thread of its own, so that its cost can be read.
type Thread struct {
	closed atomic.Bool
	done   chan struct{}
}

// Start calls round until Close. That is given the shortest pause that the budget allows after it, and
// returns the pause to take.
func Start(name string, budget Budget, round func(least time.Duration) time.Duration) *Thread {
	t := &Thread{done: make(chan struct{})}
	go func() {
		defer close(t.done)
		// The thread is never unlocked, so it ends with the goroutine, and its name and slack with it.
		runtime.LockOSThread()
		terminated := append([]byte(name), 0)
		_, _, _ = unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(&terminated[0])), 0) // it is only for people
		_ = unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0)                                                   // without it, sleeps are a little longer

		var cost time.Duration
		for used := threadTime(); !t.closed.Load(); {
			t.sleep(round(time.Duration(float64(cost)/budget.CoreShare) - cost))
			before := used
			used = threadTime()
			cost += (used - before - cost) / time.Duration(budget.Rounds)
		}
	}()
	return t
}

// Close ends the thread.
func (t *Thread) Close() {
	t.closed.Store(true)
	<-t.done
}

// sleep leaves the runtime's timers alone, which are no finer than a millisecond and wake a second thread.
func (t *Thread) sleep(d time.Duration) {
	for ; d > 0 && !t.closed.Load(); d -= longestNap {
		nap := unix.NsecToTimespec(int64(min(d, longestNap)))
		_ = unix.Nanosleep(&nap, nil) // a signal only cuts it short
	}
}

func threadTime() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used) // every kernel has this clock
	return time.Duration(used.Nano())
}
