package decode

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

const streamA, streamB, someEvent = 0x10, 0x20, 0xe0

func wantEnds(t *testing.T, all events, want ...int64) {
	t.Helper()
	if got := all.ends(); !slices.Equal(got, want) {
		t.Errorf("spans end at %v, want %v", got, want)
	}
}

// The model keeps, for each stream and event, the set of kernels that must be done before it is.
func TestBoundIsTheFirstWaitThatCoversTheKernel(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		s := newScript(t, record.ProcessInfo{})
		before := map[uint64][]int{}
		var want []int64
		done := func(handle uint64, time int64) {
			for _, kernel := range before[handle] {
				if want[kernel] == 0 {
					want[kernel] = time
				}
			}
		}
		for range rapid.IntRange(1, 80).Draw(r, "calls") {
			stream, e := rapid.Uint64Range(0x10, 0x13).Draw(r, "stream"), rapid.Uint64Range(0xe0, 0xe2).Draw(r, "event")
			switch rapid.SampledFrom([]string{"launch", "launch", "record", "wait", "sync", "query"}).Draw(r, "call") {
			case "launch":
				s.launch(stream)
				before[stream], want = append(before[stream], len(want)), append(want, 0)
			case "record":
				s.onEvent(record.EventRecord, stream, e)
				before[e] = slices.Clone(before[stream])
			case "wait":
				s.onEvent(record.StreamWait, stream, e)
				before[stream] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(before[stream], before[e]))))
			case "sync":
				done(stream, s.sync(stream))
			case "query":
				done(e, s.hit(record.Query, record.Fields{record.HandleEvent: e, record.QueryEntered: uint64(s.now + 1)}))
			}
		}
		if got := s.decoded().ends(); !slices.Equal(got, want) {
			r.Fatalf("spans end at %v, want %v", got, want)
		}
	})
}

func TestFailedWaitBoundsNothing(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.launch(streamA)
	s.hit(record.Sync, record.Fields{record.HandleStream: streamA})
	s.syncReturns(700)
	all := s.decoded()
	wantEnds(t, all, 0)
	if status := all.of(event.KindWait)[0].Status; status != event.Some(int64(700)) {
		t.Errorf("status %v", status)
	}
}

func TestWaitDoesNotCoverWhatAnotherThreadLaunchesMeanwhile(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.launch(streamA)
	s.launch(streamA) // its probe has fired, but it may not have reached the stream
	s.thread = 2
	s.hit(record.Sync, record.Fields{record.HandleStream: streamA})
	s.thread = 3
	s.launch(streamA)
	s.thread = 2
	first := s.syncReturns(0)
	s.now += int64(time.Second)
	second := s.sync(streamA)
	wantEnds(t, s.decoded(), first, second, second)
}

func TestReusedEventHandleBoundsNothing(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.launch(streamA)
	s.onEvent(record.EventRecord, streamA, someEvent)
	s.hit(record.Destroy, record.Fields{record.HandleEvent: someEvent})
	s.hit(record.Query, record.Fields{record.HandleEvent: someEvent, record.QueryEntered: uint64(s.now + 1)})
	wantEnds(t, s.decoded(), 0)
}

func TestLossCancelsPairsAcrossIt(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.launch(streamA)
	s.onEvent(record.EventRecord, streamA, someEvent)
	lastKept := s.hit(record.Sync, record.Fields{record.HandleStream: streamA})
	s.lose(3)
	s.syncReturns(0) // it may be the return of a later wait, for another stream
	s.onEvent(record.StreamWait, streamB, someEvent)
	s.sync(streamB)
	s.lose(3)
	s.lose(5)

	all := s.decoded()
	wantEnds(t, all, 0)
	if wait := all.of(event.KindWait)[0]; wait.HostDuration.OK || wait.Unfinished {
		t.Errorf("the broken wait is %+v", wait)
	}
	if lost := all.of(event.KindLost); len(lost) != 2 || lost[0].Count.Value != 3 || lost[0].Time != lastKept || lost[1].Count.Value != 2 {
		t.Errorf("losses: %+v", lost)
	}
}

func TestWithoutReturnProbesTheNextCallGivesTheBound(t *testing.T) {
	s := newScript(t, record.ProcessInfo{NoReturns: true})
	s.launch(streamA)
	s.hit(record.Sync, record.Fields{record.HandleStream: streamA})
	next := s.launch(streamA)
	s.hit(record.Sync, record.Fields{record.HandleStream: streamA})
	all := s.decoded()
	wantEnds(t, all, next, 0)
	for _, wait := range all.of(event.KindWait) {
		if wait.HostDuration.OK || wait.Unfinished {
			t.Errorf("a wait whose return was not watched is %+v", wait)
		}
	}
}

func TestContextWaitBoundsNothingOnSeveralGPUs(t *testing.T) {
	for _, secondDevice := range []uint64{0, 1} {
		s := newScript(t, record.ProcessInfo{})
		s.allReduce(record.Fields{record.CommDevice: 0})
		s.allReduce(record.Fields{record.CommDevice: secondDevice, record.CommHandle: 0xc1})
		s.launch(streamB)
		s.hit(record.Sync, nil)
		end := s.syncReturns(0)
		wantEnds(t, s.decoded(), end*int64(1-secondDevice))
	}
}

func TestWorkThatIsNeverWaitedForLeavesWithoutASpanAndIsNoted(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.launch(streamA)
	s.now += int64(time.Hour)
	s.launch(streamA)
	s.newSegment()
	end := s.sync(streamA)
	all := s.decoded()
	wantEnds(t, all, 0, end)
	if !slices.Contains(all.notes(), "no_wait") {
		t.Errorf("notes: %v", all.notes())
	}
}

func TestFullTableLetsTheOldestWorkGoAndLosesNone(t *testing.T) {
	const launches = 70_000
	s := newScript(t, record.ProcessInfo{})
	s.launch(streamB)
	for range launches {
		s.launch(streamA)
	}
	endA, endB := s.sync(streamA), s.sync(streamB)
	if ends := s.decoded().ends(); len(ends) != launches+1 || ends[0] != endB || ends[1] != 0 || ends[launches] != endA {
		t.Errorf("%d kernels, which end at %v ... %v", len(ends), ends[:2], ends[len(ends)-1])
	}
}

func TestLaunchOnItsWayDoesNotHoldBackTheWaitersOwnWork(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.launch(streamA)
	s.thread = 2
	s.launch(streamA)
	first := s.sync(streamA)
	s.now += int64(time.Second)
	second := s.sync(streamA)
	wantEnds(t, s.decoded(), second, first)
}

func TestLossDuringAGraphsCaptureGivesNoSpanToWhatMayNotHaveRun(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.hit(record.CaptureBegin, record.Fields{record.HandleStream: streamA})
	s.lose(1)
	s.launch(streamA)
	s.sync(streamA)
	s.launch(streamA)
	end := s.sync(streamA)
	all := s.decoded()
	if wantEnds(t, all, 0, end); all.of(event.KindKernel)[0].Captured {
		t.Error("the first kernel is said not to have run")
	}
}

func TestUnfinishedCallEndsWithTheRecordingAndNotWithTheCapture(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	began := s.hit(record.Sync, record.Fields{record.HandleStream: streamA})
	s.now += 5 * tick
	s.write(record.Stop, 0, nil, "")
	s.now += 1000 * tick
	if e := s.decoded().of(event.KindWait)[0]; e.Time != began || !e.Unfinished || e.HostDuration.Value != 5*tick {
		t.Errorf("the wait: %+v", e)
	}
}
