package decode

import (
	"slices"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

const (
	// gpuEpoch is what the GPU's timer is ahead of the host's.
	gpuEpoch       = 77e12
	callbackThread = 9
)

// planAt writes an all-reduce whose plan has this slot, up to the launch, and returns the time of that.
func (s *script) planAt(slot, deferred uint64) int64 {
	s.allReduce(record.Fields{record.CommHash: 0xab})
	return s.launchPlan(slot, deferred)
}

func (s *script) launchPlan(slot, deferred uint64) int64 {
	s.hit(record.Plan, record.Fields{
		record.PlanComm: 0xc0, record.PlanOwnComm: 0xc0, record.PlanEventSlot: slot, record.PlanDeferred: deferred,
	})
	return s.launch(streamA)
}

// tasked writes the agent's word of an all-reduce, whose plan has the same number.
func (s *script) tasked(thread uint32, id, slot, channels uint64) {
	s.thread, thread = thread, s.thread
	s.hitAs(record.AgentTask, uint16(record.AgentTask), record.Fields{
		record.AgentTaskID: id, record.AgentTaskPlan: id, record.AgentTaskPlanSlot: slot, record.AgentTaskSequence: 100 + id,
		record.AgentTaskCommHash: 0xab, record.AgentTaskRank: 1, record.AgentTaskRanks: 2, record.AgentTaskNodes: 1,
		record.AgentTaskCount: 1, record.AgentTaskChannels: channels,
	}, "AllReduce\tncclInt8\tNVLS_TREE\tLL128\tdata\tparallel")
	s.thread = thread
}

// reported writes a channel's true times, each of which the host learned of after a delay.
func (s *script) reported(task, channel uint64, start, duration, delay int64) {
	s.now = max(s.now, start+duration+delay)
	s.hit(record.AgentChannel, record.Fields{
		record.ChannelTask: task, record.ChannelID: channel,
		record.ChannelStart: uint64(start + gpuEpoch), record.ChannelStop: uint64(start + duration + gpuEpoch),
		record.ChannelStartSeen: uint64(start + delay), record.ChannelStopSeen: uint64(start + duration + delay),
	})
}

func (all events) deviceDurations() (durations []int64) {
	for _, e := range all.of(event.KindCollective) {
		if e.Span.Timing != event.Device {
			e.Span.Duration = 0
		}
		durations = append(durations, e.Span.Duration)
	}
	return durations
}

func TestCollectiveTakesItsLongestChannelAndItsKernelAllOfThem(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	start := s.planAt(1, 0) + 5*tick
	s.tasked(s.thread, 1, 1, 2)
	s.reported(1, 5, start, 700, 0)
	s.reported(1, 4, start+100, 900, 0)
	all := s.decoded()
	kernel, got := all.of(event.KindKernel)[0], all.of(event.KindCollective)[0]
	if kernel.Span != device(start, 1000) || got.Span != device(start+100, 900) || got.Collective.Timed.Channels[1].Start != start {
		t.Errorf("started at %d: kernel %+v, collective %+v", start, kernel.Span, got.Span)
	}
	if c := got.Collective; c.Seq != event.Some(uint64(101)) || c.Algo != "NVLSTree" || got.Comm.Name != "data\tparallel" {
		t.Errorf("what only the plugin knows: %+v in %+v", c, got.Comm)
	}
}

func TestPromptReportPlacesTheLateOnesAroundIt(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	var starts []int64
	for i, delay := range []int64{3e6, 1000, 5e6} {
		starts = append(starts, s.planAt(1, 0)+5*tick)
		s.tasked(s.thread, uint64(i+1), 1, 1)
		s.reported(uint64(i+1), 0, starts[i], 800, delay)
	}
	for i, e := range s.decoded().of(event.KindCollective) {
		if late := e.Span.Start - starts[i]; late < 0 || late > 2000 {
			t.Errorf("collective %d is placed %d ns late", i, late)
		}
	}
}

func TestCollectiveWithAChannelMissingKeepsItsBound(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	start := s.planAt(1, 0)
	s.tasked(s.thread, 1, 1, 2)
	s.reported(1, 0, start+tick, 700, 0)
	s.sync(streamA)
	s.idle(2 * time.Second)
	s.hit(record.Mark, nil)
	if got := s.inOrderUntil(event.KindMark).of(event.KindCollective); len(got) != 1 || got[0].Span.Timing != event.Bound {
		t.Errorf("collectives: %+v", got)
	}
}

func TestDeferredTasksFindTheirLaunchBySlot(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.hit(record.GraphLaunch, nil)
	s.planAt(10, 1)
	s.tasked(callbackThread, 1, 99, 1) // a replay, alike in all but its slot
	s.tasked(callbackThread, 2, 10, 1)
	s.allReduce(record.Fields{record.CommHash: 0xab})
	s.tasked(callbackThread, 3, 10, 1) // the plan is reused, and its callback is quicker than its launch
	s.launchPlan(10, 1)
	for task := range uint64(3) {
		s.reported(task+1, 0, s.now, int64(task+1), 0)
	}
	all := s.decoded()
	got := all.of(event.KindCollective)
	if !slices.Equal(all.deviceDurations(), []int64{2, 1, 3}) || got[0].Replayed || !got[1].Replayed || got[1].Collective.Seq.OK {
		t.Errorf("collectives: %+v", got)
	}
}

func TestTimesThatTheRingHasOverwrittenAreNotUsed(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	for task := range uint64(3) {
		s.planAt(1, 0)
		s.tasked(s.thread, task+1, 1, 1)
	}
	start := s.now
	s.reported(1, 0, start+2000, 300, 0) // these are the third's
	s.reported(2, 0, start+1000, 200, 9000)
	s.reported(3, 0, start+2000, 300, 9000)
	all := s.decoded()
	if !slices.Equal(all.deviceDurations(), []int64{0, 200, 300}) || !slices.Contains(all.notes(), "agent_channels_garbled") {
		t.Errorf("durations %v, notes %v", all.deviceDurations(), all.notes())
	}
}

func TestNoTimesAreUsedOnceNCCLHasLostCount(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	var previous int64
	for task := range uint64(3) {
		s.now += 1e6
		start := s.planAt(1, 0) + tick
		s.tasked(s.thread, task+1, 1, 1)
		if task == 1 {
			s.reported(task+1, 0, previous+600, 500, start-previous)
		} else {
			s.reported(task+1, 0, start, 500, 0)
		}
		previous = start
	}
	all := s.decoded()
	if !slices.Equal(all.deviceDurations(), []int64{500, 0, 0}) || !slices.Contains(all.notes(), "agent_channels_out_of_step") {
		t.Errorf("durations %v, notes %v", all.deviceDurations(), all.notes())
	}
}
