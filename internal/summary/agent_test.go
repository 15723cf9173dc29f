package summary

import (
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/event"
)

func withAgent() *Summary {
	s := New()
	j := s.job(4000, event.Some(0))
	world := &event.Communicator{Hash: event.Some[uint64](0x8cb657b69b1fbe01), Ranks: event.Some(4)}
	add := func(times int, name string, launch uint64, bytes uint64, duration int64, timed *event.ChannelTimes) {
		e := collective(name, world, bytes, "Simple", span(event.Device, duration))
		e.Launch, e.Collective.Timed = launch, timed
		j.add(times, e)
	}
	// 4 MB in 40 µs, of two that NCCL timed in one kernel.
	add(1, "AllReduce", 1, 1e6, 20e3, &event.ChannelTimes{})
	add(1, "AllReduce", 1, 3e6, 20e3, &event.ChannelTimes{})
	// Two shares of 1 MB from each of 4 ranks, in one kernel of 100 µs.
	add(2, "ReduceScatter", 2, 1e6, 100e3, nil)
	add(1, "AlltoAll", 3, 1e6, 50e3, nil)

	late := event.Span{Timing: event.Device, Start: epoch + 7000, Duration: 2000}
	j.add(2, event.Event{Kind: event.KindMemset, Bytes: event.Some[uint64](1024), Span: late})
	late.Start += second
	replay := event.Event{Kind: event.KindGraph, Count: event.Some[uint64](3)}
	j.add(1, replay)
	j.add(3, event.Event{Kind: event.KindKernel, Name: "node", Replayed: true, Span: late})
	j.add(1, replay)
	s.Add(&event.Event{Kind: event.KindKernel, Name: "unseen", Process: j.process, Time: late.Start, Span: late})
	j.end(1e6)
	return s
}

func TestAReplayHasEndedIfItsNodesHave(t *testing.T) {
	s, p := New(), new(event.Process)
	s.Add(&event.Event{Kind: event.KindGraph, Process: p, Time: 1})
	s.Add(&event.Event{Kind: event.KindKernel, Process: p, Time: 1, Replayed: true, Span: span(event.Device, 1)})
	s.Add(&event.Event{Kind: event.KindGraph, Process: p, Time: 2})
	if got := s.report().NotSeenToEnd; len(got) != 1 || got["graph"] != 1 {
		t.Error(got)
	}
}

func TestOnlyAnNVIDIAJobWithoutGPUTimesIsToldOfTheAgent(t *testing.T) {
	bound := event.Event{Kind: event.KindKernel, Span: span(event.Bound, 1)}
	for name, c := range map[string]struct {
		events []event.Event
		want   int
	}{
		"bound":        {[]event.Event{bound, bound, {Kind: event.KindNote, Name: "stripped"}}, 1},
		"never waited": {[]event.Event{{Kind: event.KindCollective}}, 1},
		"no work":      {[]event.Event{{Kind: event.KindAlloc}}, 0},
		"timed":        {[]event.Event{bound, {Kind: event.KindCollective, Span: span(event.Device, 1)}}, 0},
		"AMD":          {[]event.Event{{Kind: event.KindKernel, Packet: &event.Packet{}}}, 0},
		"AMD's copies": {[]event.Event{{Kind: event.KindCopy, Name: "hsa_memory_copy"}}, 0},
		"CUPTI's note": {[]event.Event{bound, {Kind: event.KindNote, Name: "cupti_other_client"}}, 0},
		"other plugin": {[]event.Event{bound, {Kind: event.KindNote, Name: "plugin_without_times"}}, 0},
		"agent's note": {[]event.Event{{Kind: event.KindNote, Name: "agent_asleep"}, bound}, 0},
	} {
		s := New()
		for _, e := range c.events {
			s.job(1, event.Some(0)).add(1, e)
		}
		got := textOf(t, s, 100)
		if strings.Count(got, "--inject") != c.want || strings.Count(got, "gtrace agent install DIR") != c.want {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}

func TestBandwidthsSurviveANarrowTerminal(t *testing.T) {
	if got := textOf(t, withAgent(), 80); !strings.Contains(got, "busbw") {
		t.Error(got)
	}
}
