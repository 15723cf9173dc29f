package decode

import (
	"slices"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// shed says that just these groups are out. Its serial is its time.
func (s *script) shed(groups ...record.Group) int64 {
	var set record.Groups
	for _, g := range groups {
		set |= g.Set()
	}
	s.now += tick
	s.write(record.Shed, 0, record.Fields{
		record.ShedGroups: uint64(set), record.ShedSerial: uint64(s.now), record.ShedLimit: 10_000, record.ShedHasPlans: 1,
	}, "")
	return s.now
}

func (s *script) hitIn(g record.Group, kind record.Kind, fields record.Fields) {
	s.now += tick
	s.write(record.DefineCall, uint16(kind), record.Fields{record.CallFlags: uint64(g) << record.CallGroupShift}, "call")
	s.write(kind, uint16(kind), fields, "")
}

func (s *script) planWithoutLaunch(sequence uint64) {
	s.allReduce(record.Fields{record.CommHash: 5})
	s.hit(record.Plan, record.Fields{
		record.PlanComm: 0xc0, record.PlanOwnComm: 0xc0, record.PlanTasks: 1, record.PlanSequence + record.Field(record.AllReduce): sequence,
	})
	s.hit(record.Task, record.Fields{record.TaskFunction: uint64(record.AllReduce), record.TaskCount: 1, record.TaskType: 0})
}

func TestCollectivesAtBothEdgesOfSheddingKeepTheirNumbersAndTakeNoOtherLaunch(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.planWithoutLaunch(1)
	s.shed(record.Work)
	s.hitIn(record.Work, record.Launch, record.Fields{record.LaunchStream: streamA}) // its probe is on its way out
	s.planWithoutLaunch(2)
	s.shed()
	s.launch(streamA)
	end := s.sync(streamA)
	all := s.decoded()
	kernels, collectives := all.of(event.KindKernel), all.of(event.KindCollective)
	if len(kernels) != 1 || len(collectives) != 2 {
		t.Fatalf("%d kernels and %d collectives", len(kernels), len(collectives))
	}
	for i, e := range collectives {
		if e.Collective.Seq != event.Some(uint64(i+1)) || e.Collective.Match == 0 || e.Span.End() != end || e.Launch == kernels[0].Launch {
			t.Errorf("collective %d: %+v, %+v", i, e, e.Collective)
		}
	}
}

func TestEventFromBeforeSheddingBoundsNothing(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.launch(streamA)
	s.onEvent(record.EventRecord, streamA, 0xe)
	s.shed(record.StreamOrder) // the event may now be put on another stream
	s.shed()
	s.hit(record.Sync, record.Fields{record.HandleEvent: 0xe})
	s.syncReturns(0)
	if ends := s.decoded().ends(); !slices.Equal(ends, []int64{0}) {
		t.Errorf("the kernel ends at %v", ends)
	}
}

func TestCallsThatAreOpenWhenShedAreNotUnfinished(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.launch(streamA)
	s.hitIn(record.Ranges, record.RangePush, nil)
	s.hitIn(record.Waits, record.Sync, record.Fields{record.HandleStream: streamA})
	s.shed(record.Waits, record.Ranges)
	s.allReduce(nil)
	all := s.decoded()
	open := slices.Concat(all.of(event.KindWait), all.of(event.KindRange))
	if len(open) != 2 || slices.ContainsFunc(open, func(e Event) bool { return e.Unfinished || e.HostDuration.OK }) || all.ends()[0] != 0 {
		t.Errorf("%+v", all)
	}
}

func TestSheddingIsReportedWhileItLasts(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	at := s.shed(record.Work, record.Waits)
	s.planWithoutLaunch(1)
	for range 20 {
		s.now += int64(250 * time.Millisecond)
		s.write(record.Watermark, 0, nil, "")
		s.newSegment()
	}
	s.write(record.Shed, 0, record.Fields{record.ShedSerial: 1}, "") // a restatement that was overtaken
	s.hit(record.Mark, nil)
	live := s.inOrderUntil(event.KindMark)
	for _, e := range live.of(event.KindLost) {
		if e.Time != at || e.Count.OK || !slices.Equal(e.Shed(), []string{event.ShedWaits, event.ShedKernels}) {
			t.Fatalf("after %d: %+v", at, e)
		}
		at += e.HostDuration.Value
	}
	if pieces := len(live.of(event.KindLost)); pieces < 3 || len(live.of(event.KindCollective)) != 1 {
		t.Errorf("a live reader has had %d pieces, and %d collectives", pieces, len(live.of(event.KindCollective)))
	}
}

func TestHIPsWaitBoundsACollectiveWhosePacketIsShed(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.shed(record.Work)
	s.planWithoutLaunch(1)
	wait := func(stream uint64) int64 {
		s.now += tick
		s.write(record.DefineCall, uint16(record.HIPWait), nil, "hipStreamSynchronize")
		s.write(record.HIPWait, uint16(record.HIPWait), record.Fields{record.ScopeStream: stream}, "")
		return s.hitAs(record.Return, uint16(record.HIPWait), record.Fields{record.ReturnStatus: 0}, "")
	}
	wait(streamA + 1)
	end := wait(streamA)
	if got := s.decoded().of(event.KindCollective); len(got) != 1 || got[0].Span.Timing != event.Bound || got[0].Span.End() != end {
		t.Errorf("collectives: %+v", got)
	}
}
