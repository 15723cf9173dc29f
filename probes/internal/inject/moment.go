//go:build linux && amd64

package inject

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/gtrace/gtrace/probes/internal/cfi"
)

// stackNeeded holds a signal frame with all of AMX, and then pthread_create with an allocator and
// lazy binding under it.
const stackNeeded = 64 << 10

// lockHolders are exported by the files whose locks pthread_create may need: allocators, hooks of
// mmap such as UCX's, and the dynamic loader.
var lockHolders = []string{"malloc", "calloc", "mmap", "ucm_mmap", "_dl_allocate_tls"}

// An unsafeMoment says why a thread cannot be borrowed now. Its text follows "a thread is".
type unsafeMoment struct{ error }

var (
	errNoPlainWait      = unsafeMoment{errors.New("in a system call that is no plain wait")}
	errTakingSignal     = unsafeMoment{errors.New("taking a signal")}
	errStartingOrEnding = unsafeMoment{errors.New("starting or ending")}
)

// checkCalls makes sure that a thread can call pthread_create. Its stack must be glibc's start of a
// thread, then code that is neither glibc's nor an allocator's, and then at most one harmless
// function of glibc's. That leaves out signal handlers and all other callbacks.
func (l *layout) checkCalls(c *glibc, registers cfi.Registers) error {
	frames, err := l.unwind(registers)
	if err != nil {
		return err
	}
	inGlibc := func(f frame) bool { return f.module.isGlibc }

	// The main thread begins in the program's _start, and each has two frames of glibc's at most.
	if last := len(frames) - 1; !inGlibc(frames[last]) {
		frames = frames[:last]
	}
	starts := 0
	for ; starts < 2 && len(frames) > 0 && inGlibc(frames[len(frames)-1]); starts++ {
		frames = frames[:len(frames)-1]
	}
	own := slices.IndexFunc(frames, func(f frame) bool { return !inGlibc(f) && f.module.name != "[vdso]" })
	switch {
	case starts == 0 || own < 0:
		return errStartingOrEnding
	case own > 0 && inGlibc(frames[own-1]) && !c.harmless[frames[own-1].function]:
		return errors.New("in a function of glibc's that may hold a lock")
	}
	for i, f := range frames[own:] {
		switch {
		case i > 0 && f.module == frames[own+i-1].module:
		case inGlibc(f):
			return errors.New("in a function that glibc has called back")
		case slices.ContainsFunc(lockHolders, f.module.exports):
			return fmt.Errorf("in the allocator or loader %q", f.module.name)
		}
	}
	return nil
}

// checkStack makes sure that a thread is on the stack that it started with, and has room there.
func (l *layout) checkStack(sp, threadPointer uint64) error {
	m, _ := l.mappingAt(sp)
	bottom := m.start
	if m.path != "[stack]" {
		var ok bool
		if bottom, ok = l.stackBottom(sp, threadPointer); !ok || m.end == 0 {
			return errors.New("on a stack that is not its own")
		}
	}
	if sp < max(bottom, m.start)+stackNeeded {
		return errors.New("short of stack")
	}
	return nil
}

// stackBottom finds a thread's stack in glibc's struct pthread, since one mapping may hold many.
// The struct is at the stack's top. Its layout varies, but always has these in a row: the stack's
// address, its size, and the size of its guard.
func (l *layout) stackBottom(sp, threadPointer uint64) (uint64, bool) {
	const searched, maxAbove = 2048, 16 << 10
	descriptor := make([]byte, searched)
	if sp >= threadPointer || l.read(threadPointer, descriptor) != nil {
		return 0, false
	}
	for rest := descriptor; len(rest) >= 24; rest = rest[8:] {
		start, size, guard := binary.LittleEndian.Uint64(rest), binary.LittleEndian.Uint64(rest[8:]), binary.LittleEndian.Uint64(rest[16:])
		if above := start + size - threadPointer; start != 0 && size < start && start < sp &&
			searched <= above && above <= maxAbove && guard < size && guard%pageSize == 0 {
			return start + guard, true
		}
	}
	return 0, false
}
