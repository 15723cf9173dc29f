//go:build linux

package inject

import "fmt"

// A Reason says why a library was not loaded.
type Reason int

// The reasons.
const (
	Failed       Reason = iota // a step went wrong; the text says which
	Unsupported                // the processor, or a program without glibc
	Denied                     // gtrace may not use ptrace on the process
	Traced                     // a debugger has it
	Stopped                    // by a signal or a cgroup's freezer
	ShadowStack                // the processor checks its return addresses
	Seccomp                    // its filter forbids a system call that is needed
	NoSafeMoment               // no thread came to a place where it can be borrowed
	Unfinished                 // the loading has begun, and goes on without gtrace
	LoadFailed                 // dlopen, dlsym or the library's Start said no
	Gone                       // it has ended, or runs another program
)

const atStart = "start the job with gtrace --inject -- COMMAND, or with the variables that gtrace agent install prints"

var cures = map[Reason]string{
	Failed:       atStart,
	Unsupported:  atStart,
	Denied:       "run gtrace as root or with CAP_SYS_PTRACE and CAP_DAC_OVERRIDE, and with kernel.yama.ptrace_scope below 3",
	Traced:       "detach that and try again",
	Stopped:      "let it continue and try again",
	ShadowStack:  atStart,
	Seccomp:      atStart,
	NoSafeMoment: "try again, or " + atStart,
	Unfinished:   "it goes on by itself, so attach again later",
	LoadFailed:   atStart,
	Gone:         "try again if it still runs",
}

// An Error says why a library was not loaded, and what to do about it. It does not name the process.
type Error struct {
	Reason Reason
	cause  error
}

func (e *Error) Error() string { return e.cause.Error() + ": " + cures[e.Reason] }

func (e *Error) Unwrap() error { return e.cause }

func refuse(reason Reason, format string, arguments ...any) error {
	return &Error{reason, fmt.Errorf(format, arguments...)}
}
