package rolling

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

func TestWindowReadsAsAWholeTraceOfItsOwnTime(t *testing.T) {
	s := newScript(t, usual)
	s.note(1, "stripped", "holds")
	s.note(0, "kfd_not_permitted", "holds")
	s.note(0, "process_missed", "was of a moment")
	s.note(0, "attach_failed", "pid 99999999 is gone")
	s.note(2, "of_an_ended_process", "")
	s.add(2, record.Detach, nil, nil)
	s.add(1, record.Lost, record.Fields{record.LostTotal: 100}, nil)
	want := []string{"kfd_not_permitted", "stripped"}
	if runtime.GOOS == "linux" {
		s.note(0, "inject_failed", fmt.Sprintf("pid %d lives", os.Getpid()))
		want = slices.Insert(want, 0, "inject_failed")
	}
	s.run(99, func() { s.launch(1) })
	s.add(1, record.Lost, record.Fields{record.LostTotal: 107}, nil)
	s.add(1, record.Detach, record.Fields{record.DetachLostTotal: 107, record.DetachHits: 500}, nil)
	s.run(1, nil)

	all := s.recent()
	if got := slices.Sorted(slices.Values(names(all[event.KindNote]))); !slices.Equal(got, want) {
		t.Errorf("notes %q, want %q", got, want)
	}
	if n := len(all[event.KindKernel]); n != 4 {
		t.Errorf("%d launches in the last 5 s, want 4", n)
	}
	if lost := all[event.KindLost]; len(lost) != 1 || lost[0].Count.Value != 7 {
		t.Errorf("lost %+v, want the window's 7", lost)
	}
	if p := all[event.KindProcess]; len(p) != 1 || p[0].Time != s.now-5e9+toUnix || p[0].Cost != nil {
		t.Errorf("processes %+v, want one from the window's start, with no cost", p)
	}
}

func TestByteLimitShortensTheWindowAndSaysSo(t *testing.T) {
	s := newScript(t, Options{Keep: time.Minute, MaxBytes: 100 << 10})
	s.run(100, func() { s.launch(1); s.pad(10 << 10) })
	all := s.recent()
	if n, bytes := len(all[event.KindKernel]), s.Status().Bytes; n != 9 || bytes > 100<<10 {
		t.Errorf("%d launches in %d bytes, want 9 within the limit", n, bytes)
	}
	if notes := names(all[event.KindNote]); !slices.Equal(notes, []string{"dump_starts_late"}) {
		t.Errorf("notes %q", notes)
	}
}

func TestStallComesOnceWithTheTimeBeforeIt(t *testing.T) {
	s := newScript(t, usual)
	watchdog := func() {
		s.add(1, record.Query, record.Fields{record.HandleEvent: 9}, nil)
		s.add(3, record.QueueProgress, nil, record.Progress{Before: 5, After: 5}.Append(nil))
	}
	for range 2 {
		early := s.run(30, func() { s.launch(1); s.launch(2) })
		early = append(early, s.run(2, func() { s.launch(2) })...)
		early = append(early, s.run(17, watchdog)...)
		stalls := s.run(100, watchdog)
		if len(early) > 0 || len(stalls) != 1 || len(stalls[0].Processes) != 2 || stalls[0].Processes[0].ID.PID != 1 {
			t.Fatalf("%d stalls too early, and then %+v; want one of pids 1 and 2", len(early), stalls)
		}
		all := s.read(stalls[0].Window)
		if n := countOf(all[event.KindKernel], 1); n != 6 || len(all[event.KindNote]) > 0 {
			t.Errorf("%d launches and notes %q, want the 6 from 5 s before the stop on", n, names(all[event.KindNote]))
		}
		if kept := s.Status().Kept; kept != usual.Keep {
			t.Errorf("%v is kept after the dump", kept)
		}
	}
}

func TestEndedProcessIsNoStall(t *testing.T) {
	s := newScript(t, usual)
	s.run(3, func() { s.launch(1) })
	s.add(1, record.Detach, nil, nil)
	if stalls := s.run(50, nil); len(stalls) > 0 {
		t.Errorf("stalls %+v", stalls)
	}
}

func TestBusyJobDoesNotPushOutTheEndOfOneThatStopped(t *testing.T) {
	s := newScript(t, Options{Keep: 5 * time.Second, MaxBytes: 200 << 10, Stall: 100 * time.Second})
	busy := func() { s.launch(2); s.pad(10 << 10) }
	s.run(30, func() { s.launch(1); busy() })
	stalls := s.run(101, func() {
		if busy(); s.Status().Bytes > 200<<10 {
			t.Fatalf("%d bytes are kept", s.Status().Bytes)
		}
	})
	if len(stalls) != 1 || len(stalls[0].Processes) != 1 {
		t.Fatalf("stalls %+v, want one of one process", stalls)
	}
	all := s.read(stalls[0].Window)
	if n, notes := countOf(all[event.KindKernel], 1), names(all[event.KindNote]); n != 6 || !slices.Equal(notes, []string{"dump_ends_early"}) {
		t.Errorf("%d launches and notes %q", n, notes)
	}
}

func TestShedLaunchesAreNoStallUntilTheProbesAreBack(t *testing.T) {
	s := newScript(t, usual)
	shed := func(pid uint32, serial uint64, groups record.Groups) {
		s.add(pid, record.Shed, record.Fields{record.ShedGroups: uint64(groups), record.ShedSerial: serial}, nil)
	}
	s.run(10, func() { s.launch(1) })
	if stalls := s.run(100, func() { shed(1, 1, record.Work.Set()) }); len(stalls) > 0 {
		t.Fatalf("stalls while launches were unseen: %+v", stalls)
	}
	if idle := s.Status().Processes[0].Idle; idle.OK {
		t.Errorf("idle for %v, which nothing shows", idle.Value)
	}
	shed(1, 2, 0)
	early, stalls := s.run(19, nil), s.run(2, nil)
	if len(early) > 0 || len(stalls) != 1 || len(s.read(stalls[0].Window)[event.KindKernel]) != 6 {
		t.Fatalf("%d stalls too early, and then %+v; want one with the last launches", len(early), stalls)
	}

	// Collectives are never shed, so their silence tells.
	s.run(3, func() { shed(2, 1, record.Work.Set()); s.add(2, record.Collective, nil, nil) })
	if stalls := s.run(21, func() { shed(2, 1, record.Work.Set()) }); len(stalls) != 1 {
		t.Errorf("%d stalls of a rank whose collectives stopped", len(stalls))
	}
}

func TestStuckDecoderBlocksNoWriteAndStillHearsOfEnds(t *testing.T) {
	const seconds = 4 * maxQueuedSegments
	s := newScript(t, usual)
	s.run(seconds, func() { s.launch(1) })
	s.add(1, record.Detach, nil, nil)
	s.run(1, nil)

	var launches uint64
	var seen []string
	ended, decoded := make(chan struct{}), make(chan error)
	go func() {
		decoded <- s.Decode(func(e *event.Event) {
			switch e.Kind {
			case event.KindKernel:
				launches++
			case event.KindLost:
				seen = append(seen, e.Name)
			case event.KindProcess:
				close(ended)
			}
		})
	}()
	for waiting, deadline := true, time.Now().Add(time.Minute); waiting; s.run(1, nil) {
		select {
		case <-ended:
			waiting = false
		case <-time.After(10 * time.Millisecond):
			if time.Now().After(deadline) {
				t.Fatal("the process never ended for the decoder")
			}
		}
	}
	s.Close()
	must(t, <-decoded)
	if skipped := s.Status().Skipped; skipped == 0 || launches+skipped != seconds || !slices.Contains(seen, "decoder behind") {
		t.Errorf("%d launches, %d skipped and losses %q; want %d in all", launches, skipped, seen, seconds)
	}
}

func TestMemoryStaysFixedAsJobsComeAndGo(t *testing.T) {
	s := newScript(t, usual)
	ends, decoded := make(chan struct{}, 64), make(chan error)
	go func() {
		decoded <- s.Decode(func(e *event.Event) {
			if e.Kind == event.KindProcess {
				ends <- struct{}{}
			}
		})
	}()
	var pid uint32
	heapAfter := func(seconds int) uint64 {
		for range seconds {
			for range cap(ends) {
				pid++
				s.launch(pid)
				s.note(pid, "stripped", "")
				s.note(0, "attach_failed", fmt.Sprint("pid ", pid))
				s.add(pid, record.Detach, nil, nil)
			}
			s.run(1, nil)
			for range cap(ends) {
				<-ends
			}
		}
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	// These are more than the decoder can follow at once.
	if before, after := heapAfter(20), heapAfter(300); after > before+256<<10 {
		t.Errorf("the heap grew from %d to %d bytes over %d processes", before, after, pid)
	}
	s.Close()
	must(t, <-decoded)
}
