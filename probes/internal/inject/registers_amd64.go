//go:build linux

package inject

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/probes/internal/cfi"
)

// What an interrupted system call returns inside the kernel, to be restarted.
const restartSys, restartNoIntr, restartNoHand, restartBlock = -512, -513, -514, -516

// noCall in orig_rax says that the thread is in no system call.
const noCall = ^uint64(0)

type registers unix.PtraceRegs

func (t *tracee) registers() (r registers, err error) {
	_, err = t.request(unix.PTRACE_GETREGS, 0, unsafe.Pointer(&r))
	return r, err
}

func (t *tracee) setRegisters(r registers) error {
	_, err := t.request(unix.PTRACE_SETREGS, 0, unsafe.Pointer(&r))
	return err
}

// undoInterruption returns the registers of a thread that has just stopped. If the stop has failed
// its system call, the kernel is told to make it again unless a signal handler runs.
func (t *tracee) undoInterruption() (registers, error) {
	r, err := t.registers()
	if err != nil || !r.is64Bit() || int64(r.Rax) != -int64(unix.EINTR) || !failsAtAnyStop(r.Orig_rax) {
		return r, err
	}
	again := int64(restartNoHand)
	r.Rax = uint64(again)
	return r, t.setRegisters(r)
}

func (r registers) is64Bit() bool         { return r.Cs == 0x33 }
func (r registers) sp() uint64            { return r.Rsp }
func (r registers) threadPointer() uint64 { return r.Fs_base }

func (r registers) inCall() bool { return int64(r.Orig_rax) >= 0 }

// isAtRest reports whether the thread is in its own code or in a wait.
func (r registers) isAtRest() bool {
	return r.is64Bit() && (!r.inCall() || costOfStopping(r.Orig_rax, []uint64{r.Rdi, r.Rsi, r.Rdx, r.R10}) > delayed)
}

func (r registers) forUnwinding() (numbered cfi.Registers) {
	for i, value := range []uint64{
		r.Rax, r.Rdx, r.Rcx, r.Rbx, r.Rsi, r.Rdi, r.Rbp, r.Rsp, r.R8, r.R9, r.R10, r.R11, r.R12, r.R13, r.R14, r.R15, r.Rip,
	} {
		numbered.Set(i, value)
	}
	return numbered
}

// jumpingTo returns registers that go to pc as if the frame's first word had called it.
func (r registers) jumpingTo(pc, frame uint64) registers {
	const trap, direction, alignmentCheck = 1 << 8, 1 << 10, 1 << 18
	r.Rip, r.Rsp, r.Orig_rax = pc, frame, noCall
	r.Eflags &^= trap | direction | alignmentCheck
	return r
}

func (r registers) forSystemCall(g gadgets, frame, number uint64, arguments []uint64) registers {
	r = r.jumpingTo(g.systemCall, frame)
	r.Rax = number
	places := []*uint64{&r.Rdi, &r.Rsi, &r.Rdx, &r.R10, &r.R8, &r.R9}
	for i, argument := range arguments {
		*places[i] = argument
	}
	return r
}

func (r registers) forSpawn(code, mailbox, frame uint64) registers {
	r = r.jumpingTo(code, frame)
	r.Rbx = mailbox
	return r
}

func (r registers) isLastCall(g gadgets, frame uint64) bool {
	return r.Rip == g.systemCall+syscallSize && r.Rsp == frame
}

func (r registers) callResult() (uint64, error) {
	const maxErrno = 4095
	if errno := -r.Rax; errno != 0 && errno <= maxErrno {
		return 0, unix.Errno(errno)
	}
	return r.Rax, nil
}

func (r registers) spawnError() unix.Errno { return unix.Errno(uint32(r.R12)) }

// A threadState is all that running other code on a thread changes, but for errno.
type threadState struct {
	registers  registers
	signalMask uint64
	// extended has the x87, vector, tile and key registers, as XSAVE writes them.
	extended []byte
}

func (t *tracee) save(r registers) (s threadState, err error) {
	const room = 16 << 10
	s.registers = r
	if s.extended, err = t.registerSet(unix.PTRACE_GETREGSET, unix.NT_X86_XSTATE, make([]byte, room)); err != nil {
		return s, err
	}
	if len(s.extended) == room || len(s.extended) < minXstateSize {
		return s, refuse(Unsupported, "the processor's registers are of an unknown size")
	}
	s.signalMask, err = t.signalMask()
	return s, err
}

// restore sets the general registers last, since until then the signal frame can do it all.
func (t *tracee) restore(s threadState) error {
	if _, err := t.registerSet(unix.PTRACE_SETREGSET, unix.NT_X86_XSTATE, s.extended); err != nil {
		return err
	}
	if err := t.setSignalMask(s.signalMask); err != nil {
		return err
	}
	return t.setRegisters(s.registers)
}
