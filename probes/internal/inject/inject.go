//go:build linux

// Package inject loads a shared library into a running glibc process, as a debugger would.
//
// One thread is stopped with ptrace at a place where it can safely call pthread_create, and does only
// that. The new thread loads the library. docs/reference/agent.md says what the process can notice of this.
package inject

import (
	"context"
	"errors"
	"time"
)

// A Library is what to load.
type Library struct {
	// Name is the library's soname, and what the process's list of mappings will call it.
	Name  string
	Image []byte
	// Start names an exported int f(void), which returns 0 or an errno.
	Start string
}

// A Result says what was done to the process.
type Result struct {
	// WasLoaded says that the process had the library already, so that only Start was called.
	WasLoaded bool
	// Thread is the one that was borrowed, and Held is for how long.
	Thread int
	Held   time.Duration
}

// Load loads a library into a process and calls its Start. Every error is an *Error. It is safe
// for concurrent use.
func Load(ctx context.Context, pid int, library Library) (Result, error) {
	result, err := load(ctx, pid, library)
	if err == nil {
		return result, nil
	}
	var refusal *Error
	if !errors.As(err, &refusal) {
		refusal = &Error{Failed, err}
	}
	return Result{}, refusal
}
