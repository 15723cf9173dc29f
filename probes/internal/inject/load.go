//go:build linux && amd64

package inject

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gtrace/gtrace/probes/internal/cfi"
)

const (
	searchLimit = 4 * time.Second
	holdLimit   = 2 * time.Second
	loadLimit   = 5 * time.Second
	// watchFor is how long threads are only watched before one that runs is stopped. One that waits
	// may turn up, and those that make calls which must not be cut short show themselves.
	watchFor = 100 * time.Millisecond
	// retryAfter is how long a thread is left alone in a wait where it was found unsafe.
	retryAfter = time.Second
)

func load(ctx context.Context, pid int, library Library) (result Result, err error) {
	parcel, err := newParcel(library)
	if err != nil {
		return result, err
	}
	p, err := openProcess(pid)
	if err != nil {
		return result, err
	}
	defer p.close()
	defer func() {
		// A thread that is stopped, or runs only gtrace's calls, ends only with all the others.
		if err != nil && (errors.Is(err, unix.ESRCH) || !p.alive()) {
			err = errGone
		}
	}()

	searching, cancel := context.WithTimeout(ctx, searchLimit)
	defer cancel()
	if err := p.lock(searching); err != nil {
		return result, err
	}
	s := search{attempt: attempt{parcel: parcel}, rejected: map[thread]time.Time{}, spared: map[int]bool{}, reasons: map[string]bool{}}
	if result.Thread, err = s.run(searching, p); err != nil {
		return result, err
	}
	result.Held = s.held

	loading, cancel := context.WithTimeout(ctx, loadLimit)
	defer cancel()
	result.WasLoaded, err = parcel.await(loading, p)
	return result, err
}

// A search looks for a thread to start the loader from.
type search struct {
	attempt
	// rejected says when each wait was last found unsafe.
	rejected map[thread]time.Time
	// spared has the threads that were seen in a call that a stop would cut short.
	spared  map[int]bool
	reasons map[string]bool
}

func (s *search) run(ctx context.Context, p *process) (tid int, err error) {
	for start := time.Now(); ctx.Err() == nil; pause(ctx, 2*time.Millisecond+time.Since(start)/100) {
		if !p.alive() {
			return 0, errGone
		}
		if tid, err = s.round(ctx, p, time.Since(start) > watchFor); tid != 0 || err != nil {
			return tid, err
		}
	}
	found := ""
	if len(s.reasons) > 0 {
		found = " (they were " + strings.Join(slices.Sorted(maps.Keys(s.reasons)), "; or ") + ")"
	}
	return 0, refuse(NoSafeMoment, "none of its threads came to a safe place in time%s", found)
}

// round tries each thread once, and returns 0 if none would do.
func (s *search) round(ctx context.Context, p *process, mayStopRunning bool) (tid int, err error) {
	if err := p.checkNotFrozen(); err != nil {
		return 0, err
	}
	if s.layout, err = p.layout(); err != nil {
		return 0, err
	}
	if s.glibc == nil {
		if s.glibc, err = findGlibc(s.layout); errors.Is(err, errStarting) {
			s.reasons[errStartingOrEnding.Error()] = true
			return 0, nil
		} else if err != nil {
			return 0, err
		}
	}
	threads, err := p.threads()
	if err != nil {
		return 0, err
	}
	for _, t := range threads {
		if ctx.Err() != nil || t.cost == runs && (!mayStopRunning || s.spared[t.tid]) {
			continue
		}
		var unsafe unsafeMoment
		if err := s.try(t); !errors.As(err, &unsafe) {
			return t.tid, err
		}
		if unsafe.error != nil {
			s.reasons[unsafe.Error()] = true
		}
	}
	return 0, nil
}

func (s *search) try(t thread) error {
	if t.cost == untouchable {
		s.spared[t.tid] = true
	}
	if t.cost <= delayed {
		return errNoPlainWait
	}
	if t.cost == runs {
		return s.borrow(t.tid)
	}
	// Most waits can be judged with no stop. This also reads the tables that the stop will need.
	var registers cfi.Registers
	registers.Set(cfi.SP, t.sp)
	registers.Set(cfi.PC, t.pc)
	if err := s.checkCalls(s.glibc, registers); err != nil && !errors.Is(err, cfi.ErrNeedsRegister) {
		return unsafeMoment{err}
	}
	wait := thread{tid: t.tid, sp: t.sp, pc: t.pc}
	if time.Since(s.rejected[wait]) < retryAfter {
		return unsafeMoment{}
	}
	err := s.borrow(t.tid)
	if !errors.Is(err, errTakingSignal) {
		s.rejected[wait] = time.Now()
	}
	return err
}
