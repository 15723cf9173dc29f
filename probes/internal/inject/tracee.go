//go:build linux && amd64

package inject

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A tracee is a thread under ptrace. Only the OS thread that seized it may use it.
type tracee struct {
	tid      int
	attached bool
	// deadline ends every wait for it.
	deadline time.Time
}

// A stop is the kernel's code for why a tracee has stopped: a signal, and an event above it.
type stop int32

const (
	// With PTRACE_O_TRACESYSGOOD this is no valid signal, so none is sent if the tracer dies at it.
	stopAtCall      = stop(unix.SIGTRAP) | 0x80
	stopByInterrupt = stop(unix.SIGTRAP) | unix.PTRACE_EVENT_STOP<<8
)

// signal returns the signal that the tracee was about to take, which it must be given back, or 0.
func (s stop) signal() uintptr {
	if s >= 0x80 {
		return 0
	}
	return uintptr(s)
}

var errNoAnswer = errors.New("its thread did not answer in time")

// withTracee runs use on one OS thread. If that leaves the tracee attached, as it must one that does
// not stop, the OS thread is ended: the kernel then lets go, just as if gtrace had been killed.
func withTracee(tid int, use func(*tracee) error) error {
	result := make(chan error)
	ending := 0
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() { // Go never ends its main thread
			defer runtime.UnlockOSThread()
			result <- withTracee(tid, use)
			return
		}
		t := &tracee{tid: tid}
		err := use(t)
		if t.attached {
			ending = unix.Gettid()
		} else {
			runtime.UnlockOSThread()
		}
		result <- err
	}()
	err := <-result
	for start := time.Now(); ending != 0 && unix.Tgkill(os.Getpid(), ending, 0) == nil && time.Since(start) < time.Second; {
		time.Sleep(100 * time.Microsecond)
	}
	return err
}

func (t *tracee) request(request int, address uintptr, data unsafe.Pointer) (int, error) {
	result, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(t.tid), address, uintptr(data), 0, 0)
	if errno != 0 {
		return 0, fmt.Errorf("ptrace request %#x: %w", request, errno)
	}
	return int(result), nil
}

func (t *tracee) command(request int, data uintptr) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(t.tid), 0, data, 0, 0); errno != 0 {
		return fmt.Errorf("ptrace request %#x: %w", request, errno)
	}
	return nil
}

// seize attaches and stops the thread, with no signal.
func (t *tracee) seize() (stop, error) {
	if err := t.command(unix.PTRACE_SEIZE, unix.PTRACE_O_TRACESYSGOOD); err != nil {
		return 0, err
	}
	t.attached = true
	if err := t.command(unix.PTRACE_INTERRUPT, 0); err != nil {
		return 0, err
	}
	return t.wait()
}

func (t *tracee) detach(from stop) error {
	err := t.command(unix.PTRACE_DETACH, from.signal())
	t.attached = err != nil
	return err
}

// wait looks at the next stop without collecting it. The kernel forgets a collected stop's signal,
// which would be lost if gtrace died then. An end is left for the thread's parent.
func (t *tracee) wait() (stop, error) {
	const eagerFor, statusAt, trapped = 20 * time.Microsecond, 24, 4
	for start := time.Now(); ; {
		var info unix.Siginfo
		err := unix.Waitid(unix.P_PID, t.tid, &info, unix.WSTOPPED|unix.WEXITED|unix.WALL|unix.WNOWAIT|unix.WNOHANG, nil)
		switch waited := time.Since(start); {
		case err != nil || info.Signo != 0 && info.Code != trapped:
			return 0, fmt.Errorf("wait for its thread: %w", unix.ESRCH)
		case info.Signo != 0:
			return *(*stop)(unsafe.Add(unsafe.Pointer(&info), statusAt)), nil
		case time.Now().After(t.deadline):
			return 0, errNoAnswer
		case waited > eagerFor:
			// Go's own sleep is a millisecond at least.
			nap := unix.NsecToTimespec(min(waited/8, time.Millisecond).Nanoseconds())
			_ = unix.Nanosleep(&nap, nil)
		}
	}
}

// resume lets the thread go on from a stop until its next.
func (t *tracee) resume(request int, from stop) (stop, error) {
	if err := t.command(request, from.signal()); err != nil {
		return 0, err
	}
	return t.wait()
}

func (t *tracee) signalMask() (mask uint64, err error) {
	_, err = t.request(unix.PTRACE_GETSIGMASK, unsafe.Sizeof(mask), unsafe.Pointer(&mask))
	return mask, err
}

func (t *tracee) setSignalMask(mask uint64) error {
	_, err := t.request(unix.PTRACE_SETSIGMASK, unsafe.Sizeof(mask), unsafe.Pointer(&mask))
	return err
}

// registerSet reads or writes a set of registers, and returns as much of data as that took.
func (t *tracee) registerSet(request int, set uintptr, data []byte) ([]byte, error) {
	vector := unix.Iovec{Base: &data[0], Len: uint64(len(data))}
	_, err := t.request(request, set, unsafe.Pointer(&vector))
	return data[:vector.Len], err
}

// inRestartableSequence reports whether the kernel may owe the thread the abort of an rseq, which
// it would forget once the thread had run elsewhere. Kernels before 5.13 do not tell.
func (t *tracee) inRestartableSequence(p *process) bool {
	const currentAt = 8
	var configuration struct{ area, _, _ uint64 }
	_, err := t.request(unix.PTRACE_GET_RSEQ_CONFIGURATION, unsafe.Sizeof(configuration), unsafe.Pointer(&configuration))
	if err != nil || configuration.area == 0 {
		return false
	}
	var current [8]byte
	return p.read(configuration.area+currentAt, current[:]) != nil || binary.LittleEndian.Uint64(current[:]) != 0
}
