//go:build linux

package watching

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/hang"
	"github.com/gtrace/gtrace/internal/metrics"
	"github.com/gtrace/gtrace/internal/rolling"
)

func TestABlockedSnapshotIsLeftBehindAndNotRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		begun, freed := make(chan struct{}, 3), make(chan struct{})
		take := impatient(func(context.Context, []rolling.Process) (*snapshot, error) {
			begun <- struct{}{}
			<-freed
			return new(snapshot), nil
		}, time.Minute)
		for range 2 {
			if _, err := take(t.Context(), nil); err == nil || len(begun) != 1 {
				t.Errorf("error %v, with %d snapshots begun", err, len(begun))
			}
		}
		close(freed)
		synctest.Wait()
		if s, err := take(t.Context(), nil); s == nil || err != nil {
			t.Errorf("once the process can be read: %v, %v", s, err)
		}
	})
}

// addMadeUp has pid 1, an idle server, and a job in which pid 11 waits for pid 10, which writes a checkpoint.
func addMadeUp(v verdicts) {
	const allReduce = 4
	for _, pid := range []int{1, 10, 11} {
		process := &event.Process{ID: event.ProcessID{PID: pid}}
		add := func(name string, state event.State, comm *event.Communicator) {
			v.add(&event.Event{
				Kind: event.KindState, Name: name, Process: process, HostDuration: event.Some(int64(5 * time.Second)), State: &state, TID: pid, Comm: comm,
			})
		}
		add(event.StateOfProcess, event.State{}, nil)
		if pid != 1 {
			add(event.StateOfComm, event.State{Comm: &event.CommState{Issued: event.Some(event.Counts{allReduce: uint64(pid)})}},
				&event.Communicator{Handle: 7, Hash: event.Some[uint64](7), Rank: event.Some(pid - 10), Ranks: event.Some(2)})
		}
		thread := event.ThreadState{State: "sleeping", Syscall: "write", Inside: event.InsideJob}
		if pid == 11 {
			thread = event.ThreadState{State: "running", Inside: event.InsideDriver}
		}
		add(event.StateOfThread, event.State{Thread: &thread}, nil)
	}
}

func TestAnotherJobsPauseIsNoHangOfAnIdleServer(t *testing.T) {
	hung := []metrics.Hang{{Cause: hang.NeverArrived, AtFault: "pid 10"}}
	for _, c := range []struct {
		stalled []int
		want    []metrics.Hang
	}{{nil, nil}, {[]int{1}, nil}, {[]int{10, 11}, hung}, {[]int{11}, hung}} {
		var stalled []rolling.Process
		for _, pid := range c.stalled {
			stalled = append(stalled, rolling.Process{ID: event.ProcessID{PID: pid}})
		}
		v := newVerdicts(stalled)
		addMadeUp(v)
		if lines, hangs := v.conclude(); len(lines) != 1 || !slices.Equal(hangs, c.want) {
			t.Errorf("with %v stalled: %q and %v, want %v", c.stalled, lines, hangs, c.want)
		}
	}
}
