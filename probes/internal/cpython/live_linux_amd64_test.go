package cpython

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/testbed/python"
	"github.com/gtrace/gtrace/probes/internal/space"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// findModule returns a process's memory, and the module that holds its interpreter.
func findModule(t testing.TB, pid int) (io.ReaderAt, space.Loaded) {
	t.Helper()
	addresses, err := space.New(space.NewFiles(), pid)
	must(t, err)
	t.Cleanup(addresses.Close)
	must(t, addresses.Refresh())
	modules, release := addresses.Modules()
	t.Cleanup(release)
	for _, module := range modules {
		if loaded, err := module.Load(); err == nil {
			if _, ok := loaded.Variable(RuntimeSymbol); ok {
				return addresses, loaded
			}
		}
	}
	t.Fatal("no module defines", RuntimeSymbol)
	return nil, space.Loaded{}
}

func openProcess(t testing.TB, pid int) *Interpreter {
	t.Helper()
	i, err := Open(findModule(t, pid))
	must(t, err)
	return i
}

func (i *Interpreter) stack(state uint64) (stack []string) {
	for _, raw := range i.Walk(state, nil) {
		switch frame, ok := i.Describe(raw); {
		case !ok:
			stack = append(stack, "unreadable")
		case !frame.Hidden:
			stack = append(stack, fmt.Sprintf("%s (%s:%d)", frame.Function, frame.File, frame.Line))
		}
	}
	return stack
}

// eventually waits for a job to get where it will stay.
func eventually(t *testing.T, difference func() string) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		if diff := difference(); diff == "" {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(diff)
		}
	}
}

func TestBlockedThreadsEqualPySpyOnEveryPython(t *testing.T) {
	python.Each(t, func(t *testing.T, build python.Build) {
		job := python.Start(t, build, "stacks.py")
		i := openProcess(t, job.PID())
		if i.Minor != build.Minor || !strings.HasPrefix(i.Version, fmt.Sprintf("3.%d.", build.Minor)) {
			t.Errorf("version %s, minor %d", i.Version, i.Minor)
		}
		job.Begin("blocked")
		eventually(t, func() string {
			calls := job.Calls()
			if len(calls) == 0 {
				return "no call"
			}
			return cmp.Diff(calls[0].Stack, i.stack(i.MainThread))
		})

		spied, err := python.Spy(job.PID())
		must(t, err)
		threads, err := i.Threads()
		must(t, err)
		if len(threads) != 2 || len(spied) != 2 {
			t.Fatalf("threads %v; py-spy has %v", threads, spied)
		}
		for _, thread := range threads {
			if slot := i.memory.pointer(thread.PThread, i.Layout.ThreadState); slot != thread.State {
				t.Errorf("the slot of %+v holds %d", thread, slot)
			}
			if _, known := spied[thread.NativeID]; known != (build.Minor >= 11) {
				t.Errorf("thread id %d; py-spy has %v", thread.NativeID, spied)
			}
			for tid, want := range spied {
				if (tid == job.PID()) == (thread.State == i.MainThread) && !slices.Equal(want, i.stack(thread.State)) {
					t.Errorf("thread %d (-py-spy +got):\n%s", tid, cmp.Diff(want, i.stack(thread.State)))
				}
			}
		}
	})
}
