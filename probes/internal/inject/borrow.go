//go:build linux && amd64

package inject

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// heldSignals are blocked on a borrowed thread and on the loader's. Faults are not, since a blocked
// one kills. Nor is glibc's SIGSETXID: setuid waits for it with a lock that pthread_create takes.
const heldSignals = ^uint64(1<<(unix.SIGSEGV-1) | 1<<(unix.SIGBUS-1) | 1<<(unix.SIGILL-1) | 1<<(unix.SIGFPE-1) |
	1<<(unix.SIGTRAP-1) | 1<<(unix.SIGSYS-1) | 1<<(sigSetXID-1))

const sigSetXID = 33

// A loan is a thread that runs calls for gtrace.
//
// All that it had is first written below its stack's red zone, as a signal frame. Each call is then
// set up by one write of its registers, and returns into rt_sigreturn with that frame. So the
// thread comes back by itself whenever gtrace dies. A gtrace that lives puts it back before then,
// which is more exact: rt_sigreturn makes the kernel forget how much of a sleep is left.
type loan struct {
	*tracee
	gadgets gadgets
	saved   threadState
	frame   uint64
	// at is the thread's present stop, and isChanged says that it has been given other registers.
	at        stop
	isChanged bool
}

// An attempt is a try at starting the loader from one thread.
type attempt struct {
	*layout
	glibc  *glibc
	parcel *parcel
	// held is for how long the last thread was attached.
	held time.Duration
}

// borrow stops a thread and, if the moment is safe, has it start the loader.
func (a *attempt) borrow(tid int) error {
	return withTracee(tid, func(t *tracee) error {
		start := time.Now()
		defer func() { a.held = time.Since(start) }()
		t.deadline = start.Add(holdLimit)
		at, err := t.seize()
		if err != nil {
			return a.explainSeize(tid, err)
		}
		l := &loan{tracee: t, gadgets: a.glibc.gadgets, at: at}
		if err = a.prepare(l); err == nil {
			err = a.startLoader(l)
		}
		if errors.Is(err, errNoAnswer) || errors.Is(err, unix.ESRCH) {
			return err
		}
		return errors.Join(err, l.giveBack())
	})
}

func (a *attempt) explainSeize(tid int, err error) error {
	if errors.Is(err, errNoAnswer) {
		return unsafeMoment{errors.New("busy in the kernel")}
	}
	text, unreadable := a.threadFile(tid, "status")
	if s := status(text); errors.Is(err, unix.EPERM) && unreadable == nil && !s.inState("Z") && !s.inState("X") {
		if refusal := s.check(); refusal != nil {
			return refusal
		}
		return refuse(Denied, "attach to it: %w", err)
	}
	return errStartingOrEnding
}

// prepare judges the moment at which a thread has stopped, and writes its way back.
func (a *attempt) prepare(l *loan) error {
	registers, err := l.undoInterruption()
	if err != nil {
		return err
	}
	if l.at != stopByInterrupt {
		return errTakingSignal
	}
	if !registers.isAtRest() || l.inRestartableSequence(a.process) {
		return errNoPlainWait
	}
	if err := a.checkCalls(a.glibc, registers.forUnwinding()); err != nil {
		return unsafeMoment{err}
	}
	if err := a.checkStack(registers.sp(), registers.threadPointer()); err != nil {
		return unsafeMoment{err}
	}
	// This also shows that the tid is still one of the process's.
	text, err := a.threadFile(l.tid, "status")
	if err != nil {
		return errStartingOrEnding
	}
	if err := l.checkSeccomp(status(text).field("Seccomp")); err != nil {
		return err
	}
	if l.saved, err = l.save(registers); err != nil {
		return err
	}
	var frame []byte
	l.frame, frame = l.saved.signalFrame(a.layout, l.gadgets)
	return a.write(l.frame, frame)
}

// startLoader has the thread map the parcel, and start a thread on it.
func (a *attempt) startLoader(l *loan) error {
	size := a.parcel.size()
	address, err := l.systemCall(unix.SYS_MMAP, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS, ^uint64(0), 0)
	if err != nil {
		return fmt.Errorf("map memory in it: %w", err)
	}
	if err = a.write(address, a.parcel.bytesAt(address, a.glibc)); err == nil {
		if _, err = l.systemCall(unix.SYS_MPROTECT, address, pageSize, unix.PROT_READ|unix.PROT_EXEC); err != nil {
			err = fmt.Errorf("make memory executable in it: %w", err)
		}
	}
	if err == nil {
		var after registers
		after, err = l.run(l.saved.registers.forSpawn(address, a.parcel.mailbox(), l.frame))
		if errors.Is(err, errNoAnswer) {
			return refuse(Unfinished, "its thread %d waits for a lock in pthread_create (%w)", l.tid, err)
		}
		if err != nil || after.spawnError() == 0 {
			return err
		}
		err = fmt.Errorf("start a thread in it: %w", after.spawnError())
	}
	if !errors.Is(err, errNoAnswer) {
		if _, failure := l.systemCall(unix.SYS_MUNMAP, address, size); failure != nil {
			return fmt.Errorf("%w, and then: %w", err, failure)
		}
	}
	return err
}

func (l *loan) systemCall(number uint64, arguments ...uint64) (uint64, error) {
	after, err := l.run(l.saved.registers.forSystemCall(l.gadgets, l.frame, number, arguments))
	if err != nil {
		return 0, err
	}
	return after.callResult()
}

// run gives the thread these registers, and lets it go until it leaves the system call from which
// it would return into the frame. No breakpoint marks that place, since one would outlive gtrace.
func (l *loan) run(r registers) (registers, error) {
	if err := l.setRegisters(r); err != nil {
		return r, err
	}
	if !l.isChanged {
		// Only now is there something that would restore the mask.
		l.isChanged = true
		if err := l.setSignalMask(l.saved.signalMask | heldSignals); err != nil {
			return r, err
		}
	}
	for stops := 0; stops < 2; { // the call's entry and its exit
		var err error
		if l.at, err = l.resume(unix.PTRACE_SYSCALL, l.at); err != nil {
			return r, err
		}
		if l.at == stopAtCall {
			if r, err = l.registers(); err != nil {
				return r, err
			}
			if r.isLastCall(l.gadgets, l.frame) {
				stops++
			}
		}
	}
	return r, nil
}

// giveBack restores the thread at the kind of stop where it was found, so that the kernel goes on to
// restart its system call, or to fail it for a signal that has come meanwhile.
func (l *loan) giveBack() error {
	if l.isChanged {
		err := l.command(unix.PTRACE_INTERRUPT, 0)
		if err == nil {
			l.at, err = l.resume(unix.PTRACE_CONT, l.at)
		}
		if err == nil {
			err = l.restore(l.saved)
		}
		if err != nil {
			return err
		}
	}
	return l.detach(l.at)
}
