//go:build linux && amd64

package inject

import (
	"errors"
	"maps"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// checkSeccomp makes sure that a stopped thread's filters, which a new thread inherits, punish none
// of the calls that loading makes. A filter may fail them, but for those that bring the thread back.
func (t *tracee) checkSeccomp(mode string) error {
	if mode == "0" || mode == "" {
		return nil
	}
	for index := uintptr(0); ; index++ {
		filter := make([]unix.SockFilter, unix.BPF_MAXINSNS)
		size, err := t.request(unix.PTRACE_SECCOMP_GET_FILTER, index, unsafe.Pointer(&filter[0]))
		if errors.Is(err, unix.ENOENT) && index > 0 {
			return nil
		}
		if err != nil {
			return refuse(Seccomp, "it runs under seccomp, and its filter can be read only with CAP_SYS_ADMIN and from outside any filter (%w)", err)
		}
		for _, name := range slices.Sorted(maps.Keys(neededCalls)) {
			if call := neededCalls[name]; !tolerates(filter[:size], call.number, call.mustSucceed) {
				return refuse(Seccomp, "its seccomp filter may forbid the system call %s", name)
			}
		}
	}
}

// A filterValue is a register of a filter. A call's arguments are not known.
type filterValue struct {
	value uint32
	known bool
}

type filterState struct {
	pc int
	a  filterValue
}

// tolerates follows every way that a call can take through a filter. What it does not understand
// gives an unknown value, and so leads both ways.
func tolerates(filter []unix.SockFilter, number uint32, mustSucceed bool) bool {
	const numberAt, architectureAt, classMask, operationMask = 0, 4, 0x07, 0xf0
	seen := map[filterState]bool{}
	for pending := []filterState{{}}; len(pending) > 0; {
		s := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if seen[s] {
			continue
		}
		if seen[s] = true; s.pc >= len(filter) || len(seen) > 16*unix.BPF_MAXINSNS {
			return false
		}
		in := filter[s.pc]
		next := func(skip uint32, a filterValue) { pending = append(pending, filterState{s.pc + 1 + int(skip), a}) }
		switch class := in.Code & classMask; {
		case in.Code == unix.BPF_RET|unix.BPF_K:
			if !isTolerable(in.K, mustSucceed) {
				return false
			}
		case class == unix.BPF_RET:
			return false
		case in.Code == unix.BPF_LD|unix.BPF_W|unix.BPF_ABS && in.K == numberAt:
			next(0, filterValue{number, true})
		case in.Code == unix.BPF_LD|unix.BPF_W|unix.BPF_ABS && in.K == architectureAt:
			next(0, filterValue{auditArchitecture, true})
		case in.Code == unix.BPF_ALU|unix.BPF_AND|unix.BPF_K:
			next(0, filterValue{s.a.value & in.K, s.a.known})
		case in.Code == unix.BPF_JMP|unix.BPF_JA:
			next(in.K, s.a)
		case class == unix.BPF_JMP:
			unsure := !s.a.known || in.Code&unix.BPF_X != 0
			taken := holds(in.Code&operationMask, s.a.value, in.K)
			if unsure || taken {
				next(uint32(in.Jt), s.a)
			}
			if unsure || !taken {
				next(uint32(in.Jf), s.a)
			}
		default:
			next(0, filterValue{})
		}
	}
	return true
}

func holds(comparison uint16, a, k uint32) bool {
	switch comparison {
	case unix.BPF_JEQ:
		return a == k
	case unix.BPF_JGT:
		return a > k
	case unix.BPF_JGE:
		return a >= k
	}
	return a&k != 0
}

func isTolerable(verdict uint32, mustSucceed bool) bool {
	switch verdict & unix.SECCOMP_RET_ACTION_FULL {
	case unix.SECCOMP_RET_ALLOW, unix.SECCOMP_RET_LOG:
		return true
	case unix.SECCOMP_RET_ERRNO:
		return !mustSucceed && verdict&unix.SECCOMP_RET_DATA != 0 // 0 would feign success
	case unix.SECCOMP_RET_USER_NOTIF, unix.SECCOMP_RET_TRACE:
		return !mustSucceed
	}
	return false
}
