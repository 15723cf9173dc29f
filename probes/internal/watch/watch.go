//go:build linux

// Package watch says when processes fork, exec, map code and end.
//
// It listens to the kernel's perf side band, which needs no tracefs and no kprobes, gives pids as
// gtrace's namespace has them, and costs a process nothing until it does one of those things.
package watch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/probes/internal/perfring"
)

// A Kind is a sort of change.
type Kind int

// The changes.
const (
	Forked Kind = iota
	Execed
	MappedCode
	MainThreadEnded
	// Ended comes only for a process that is followed.
	Ended
	// Overflowed says that other changes were lost.
	Overflowed
)

// A Change is one thing that a process did.
type Change struct {
	Kind Kind
	PID  int
	// Parent is set for Forked.
	Parent int
	// Time is CLOCK_BOOTTIME, and 0 for Ended.
	Time int64
}

// A Watcher hears of every process on the machine. Only Interrupt is safe for concurrent use.
type Watcher struct {
	epoll, interrupt int
	rings            []*perfring.Ring
	// followed maps a pidfd to its pid.
	followed map[int]int
}

// Open starts to listen.
func Open() (_ *Watcher, err error) {
	w := &Watcher{epoll: -1, interrupt: -1, followed: map[int]int{}}
	defer func() {
		if err != nil {
			w.Close()
			err = fmt.Errorf("watch for new processes and libraries: %w", err)
		}
	}()
	if w.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, err
	}
	if w.interrupt, err = unix.Eventfd(0, unix.EFD_CLOEXEC); err != nil {
		return nil, err
	}
	if w.rings, err = openRings(); err != nil {
		return nil, err
	}
	for _, r := range w.rings {
		if err := w.poll(r.FD); err != nil {
			return nil, err
		}
	}
	return w, w.poll(w.interrupt)
}

func (w *Watcher) poll(fd int) error {
	return unix.EpollCtl(w.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)})
}

// Follow asks for an Ended when the last of a process's threads has gone.
func (w *Watcher) Follow(pid int) error {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return err
	}
	if err := w.poll(fd); err != nil {
		unix.Close(fd)
		return err
	}
	w.followed[fd] = pid
	return nil
}

// ErrInterrupted is what Wait returns from the first Interrupt on, with the last changes.
var ErrInterrupted = errors.New("interrupted")

// Interrupt makes Wait return.
func (w *Watcher) Interrupt() {
	_, _ = unix.Write(w.interrupt, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // an eventfd takes 2^64 of these
}

// Wait returns the changes since the last call, in order, with the ends last. There may be none,
// as after the timeout, unless that is 0.
func (w *Watcher) Wait(timeout time.Duration) ([]Change, error) {
	// A loader maps its libraries in a burst, and some jobs start a thread for every launch.
	const settle = 2 * time.Millisecond
	time.Sleep(settle)

	ready := make([]unix.EpollEvent, 256)
	n, err := unix.EpollWait(w.epoll, ready, cmp.Or(int(timeout.Milliseconds()), -1))
	if errors.Is(err, unix.EINTR) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("wait for processes: %w", err)
	}
	var changes []Change
	for _, r := range w.rings {
		changes = drain(r, changes)
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(a.Time, b.Time) })
	for _, event := range ready[:n] {
		fd := int(event.Fd)
		if fd == w.interrupt {
			return changes, ErrInterrupted
		}
		if pid, ok := w.followed[fd]; ok {
			// A child that gtrace is starting may share the descriptor, so closing it is not enough.
			_ = unix.EpollCtl(w.epoll, unix.EPOLL_CTL_DEL, fd, nil)
			unix.Close(fd)
			delete(w.followed, fd)
			changes = append(changes, Change{Kind: Ended, PID: pid})
		}
	}
	return changes, nil
}

// Close stops listening.
func (w *Watcher) Close() {
	for _, r := range w.rings {
		r.Close()
	}
	for fd := range w.followed {
		unix.Close(fd)
	}
	unix.Close(w.interrupt)
	unix.Close(w.epoll)
}
