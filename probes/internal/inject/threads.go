//go:build linux && amd64

package inject

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A status is the text of a thread's status file.
type status string

func (s status) field(name string) string {
	_, rest, _ := strings.Cut(string(s), "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

func (s status) inState(letter string) bool { return strings.HasPrefix(s.field("State"), letter) }

// check refuses a process for what the status of one of its threads says.
func (s status) check() error {
	switch tracer := s.field("TracerPid"); {
	case tracer != "0" || s.inState("t"): // a tracer in another pid namespace has no number
		return refuse(Traced, "a debugger or another tracer (pid %s) is attached to it", tracer)
	case s.inState("T"):
		return refuse(Stopped, "it is stopped by a signal")
	case s.hasShadowStack():
		return refuse(ShadowStack, "it runs with a shadow stack, which allows no call from outside")
	}
	return nil
}

// A cost ranks threads by what stopping them can disturb.
type cost int

const (
	untouchable cost = iota // its system call would be cut short
	delayed                 // the kernel keeps it for a moment, in what no stop cuts short
	resumes                 // the kernel takes its wait up where it was
	resumedOnce             // so it has already, and no longer says which call that was
	repeats                 // its call is made again, and a timeout may start again with it
	runs                    // it has work to do, and may be about to make any call
)

// A thread is what /proc says of one, which takes no stop.
type thread struct {
	tid  int
	cost cost
	// The rest is known for one that is blocked.
	sp, pc uint64
	// wakeups tells the threads that seldom have work.
	wakeups int
}

// threads returns those that wait or run, the one that matters least first.
func (p *process) threads() ([]thread, error) {
	entries, err := os.ReadDir(p.path("task"))
	if err != nil {
		return nil, err
	}
	var threads []thread
	for _, entry := range entries {
		tid, _ := strconv.Atoi(entry.Name())
		text, err := p.threadFile(tid, "status")
		if err != nil {
			continue // it has ended
		}
		s := status(text)
		if err := s.check(); err != nil {
			return nil, err
		}
		if !s.inState("S") && !s.inState("R") {
			continue
		}
		if call, err := p.threadFile(tid, "syscall"); err == nil {
			t := parseCall(call)
			t.tid = tid
			t.wakeups, _ = strconv.Atoi(s.field("voluntary_ctxt_switches"))
			threads = append(threads, t)
		}
	}
	mainLast := map[int]int{p.pid: 1}
	slices.SortFunc(threads, func(a, b thread) int {
		return cmp.Or(cmp.Compare(a.cost, b.cost), mainLast[a.tid]-mainLast[b.tid], a.wakeups-b.wakeups)
	})
	return threads, nil
}

// parseCall reads "running", or a call's number, its six arguments, and the thread's sp and pc.
func parseCall(text string) thread {
	if strings.HasPrefix(text, "running") {
		return thread{cost: runs}
	}
	var values []uint64
	for field := range strings.FieldsSeq(text) {
		value, _ := strconv.ParseUint(field, 0, 64)
		values = append(values, value)
	}
	if strings.HasPrefix(text, "-1 ") { // in no call, as at a page fault
		return thread{cost: delayed}
	}
	if len(values) != 9 {
		return thread{cost: untouchable}
	}
	return thread{cost: costOfStopping(values[0], values[1:7]), sp: values[7], pc: values[8]}
}
