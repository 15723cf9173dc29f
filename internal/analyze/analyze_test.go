package analyze

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/event"
)

const ms = int64(time.Millisecond)

// A pair is two ranks that each compute for 10 ms and then meet in an all-reduce of 1 ms.
type pair struct {
	*Analysis
	processes [2]*event.Process
	now       int64
	match     uint64
}

func newPair() *pair {
	p := &pair{Analysis: New(), now: 1000 * ms}
	for rank := range 2 {
		p.processes[rank] = &event.Process{ID: event.ProcessID{PID: 10 + rank}, WorldRank: event.Some(rank)}
	}
	return p
}

func (p *pair) kernel(rank int, start, duration int64) *event.Event {
	return &event.Event{
		Kind: event.KindKernel, Name: "gemm", Process: p.processes[rank], Time: start, TID: 1,
		Span: event.Span{Timing: event.Device, Start: start, Duration: duration},
	}
}

func (p *pair) collective(rank int, start, end int64) *event.Event {
	e := p.kernel(rank, start, end-start)
	e.Kind, e.Name, e.Bytes, e.Collective = event.KindCollective, "AllReduce", event.Some(uint64(1<<20)), &event.CollectiveCall{Match: p.match}
	e.Comm = &event.Communicator{Hash: event.Some(uint64(7)), Rank: event.Some(rank), Ranks: event.Some(2)}
	return e
}

// step has rank 1 idle, and then compute, for longer. each sees every event first.
func (p *pair) step(idle, longer int64, each func(*event.Event)) {
	p.match++
	end := p.now + 11*ms + idle + longer
	for _, e := range []*event.Event{
		p.kernel(0, p.now, 10*ms), p.collective(0, p.now+10*ms, end), p.kernel(1, p.now+idle, 10*ms+longer), p.collective(1, end-ms, end),
	} {
		if each != nil {
			each(e)
		}
		p.Add(e)
	}
	p.now = end
}

func (p *pair) causes() (causes []string) {
	for _, f := range p.Finish().Findings {
		causes = append(causes, f.Kind+" "+f.Cause+" "+f.String())
	}
	return causes
}

func (p *pair) expect(t *testing.T, want ...string) {
	t.Helper()
	if got := p.causes(); !slices.Equal(got, want) {
		t.Errorf("findings %q, want %q", got, want)
	}
}

func TestMigrationAndNotTheKernelThatItSlowsIsTheCause(t *testing.T) {
	p := newPair()
	for range 30 {
		p.Add(&event.Event{Kind: event.KindKFD, Name: event.Migrate, Process: p.processes[1], Span: event.Span{Timing: event.Observed, Start: p.now + ms, Duration: 8 * ms}})
		p.step(0, 8*ms, nil)
	}
	p.expect(t, "straggler migration rank 1")
}

func TestCollectionThatTheGPUDidNotWaitForIsNotTheCause(t *testing.T) {
	p := newPair()
	for range 30 {
		p.Add(&event.Event{Kind: event.KindGC, Process: p.processes[1], Time: p.now + ms, HostDuration: event.Some(9 * ms)})
		p.step(0, 8*ms, nil)
	}
	p.expect(t, "straggler slow_kernel rank 1")
}

func TestOneDelayIsAStragglerOnlyIfItIsLong(t *testing.T) {
	for delay, want := range map[int64][]string{150 * ms: nil, 1500 * ms: {"straggler host rank 1"}} {
		p := newPair()
		for step := range 30 {
			p.step(map[int]int64{15: delay}[step], 0, nil)
		}
		if p.expect(t, want...); (want == nil) != slices.ContainsFunc(p.Finish().CannotTell, func(u Unknown) bool { return u.About == SingleDelay }) {
			t.Errorf("a delay of %d ns: %+v", delay, p.Finish().CannotTell)
		}
	}
}

func TestCapturesThatAreNotOneWholeJobAreSaidToBe(t *testing.T) {
	p := newPair()
	p.processes[1].WorldRank = event.Some(0)
	p.step(0, 0, nil)
	lone := p.collective(0, p.now, p.now+ms)
	lone.Comm.Hash, lone.Collective.Match = event.Some(uint64(8)), 99
	p.Add(lone)
	var got []string
	for _, u := range p.Finish().CannotTell {
		got = append(got, u.About)
	}
	if !slices.Equal(got, []string{"missing_ranks", "several_jobs"}) {
		t.Errorf("cannot tell %q", got)
	}
}

func TestRankIsNotBlamedForTimeThatWasNotSeen(t *testing.T) {
	p := newPair()
	for range 30 {
		p.Add(&event.Event{Kind: event.KindLost, Process: p.processes[1], Time: p.now + 1, HostDuration: event.Some(8 * ms)})
		p.step(8*ms, 0, nil)
	}
	p.expect(t)
}

func TestRankIsNotBlamedForTheAgentsFirstWake(t *testing.T) {
	p := newPair()
	for step := range 30 {
		p.step(map[int]int64{0: 1500 * ms}[step], 0, func(e *event.Event) {
			if e.Kind == event.KindKernel && step == 0 {
				e.Span.Start, e.Span.Duration = p.now, 10*ms
			} else if e.Kind == event.KindCollective {
				e.Time, e.Collective.Timed = p.now-1, &event.ChannelTimes{}
			}
		})
	}
	p.expect(t)
}

func TestStallInsideTheFirstCallIsExcusedWithoutNCCLsTimesAndALaterOneIsNot(t *testing.T) {
	for stalled, want := range map[int][]string{0: nil, 15: {"straggler host rank 1"}} {
		p := newPair()
		for step := range 30 {
			called := p.now + 10*ms
			p.step(map[int]int64{stalled: 1500 * ms}[step], 0, func(e *event.Event) {
				if e.Kind == event.KindKernel {
					e.Time, e.Span.Start = p.now, p.now
					return
				}
				carrier := p.kernel(e.Process.WorldRank.Value, e.Span.Start, e.Span.Duration)
				carrier.Launch, e.Launch, e.Time = p.match, p.match, called
				p.Add(carrier)
			})
		}
		p.expect(t, want...)
	}
}

func TestJobThatNeverWaitsIsJudgedByItsCallsAndSaysSo(t *testing.T) {
	p := newPair()
	for step := range int64(30) {
		p.match++
		for rank, period := range []int64{ms, 20 * ms} {
			e := p.collective(rank, p.now+step*period, 0)
			e.Span = event.Span{}
			p.Add(e)
		}
	}
	findings := p.Finish().Findings
	if len(findings) != 1 || findings[0].Timing != "host" || !slices.Equal(findings[0].Ranks, []int{1}) || !strings.Contains(findings[0].Message, "called late") {
		t.Errorf("%+v", findings)
	}
}

func TestLinkThatSlowsDownIsComparedWithItself(t *testing.T) {
	p := newPair()
	for step := range 80 {
		p.match++
		end := p.now + ms + int64(step/40)*9*ms
		p.Add(p.collective(0, p.now, end))
		p.Add(p.collective(1, p.now, end))
		p.now = end
	}
	p.expect(t, "slow_link  ranks 0-1")
}

func TestOverlapIsCountedOnceAndNotForNCCLsOwnKernel(t *testing.T) {
	p := newPair()
	p.match = 1
	carrier, collective := p.kernel(0, p.now+6*ms, 8*ms), p.collective(0, p.now+6*ms, p.now+14*ms)
	carrier.Name, carrier.Launch, collective.Launch = "libtorch_cuda.so+0x1234", 9, 9
	for _, e := range []*event.Event{p.kernel(0, p.now+20*ms, 5*ms), carrier, collective, p.kernel(0, p.now, 10*ms), p.kernel(0, p.now+2*ms, 7*ms)} {
		p.Add(e)
	}
	want := GPUTime{Duration: 25 * ms, Idle: 6 * ms, Computing: 15 * ms, Communicating: 8 * ms, Overlap: 4 * ms}
	if got := p.Finish().GPUTime; got == nil || *got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestLongTraceIsComparedWholeInBoundedMemory(t *testing.T) {
	const steps = 4 * mostSpans
	p := newPair()
	for range steps {
		p.step(ms, 0, nil)
		if spans := len(p.latest.spans); spans > mostSpans || len(p.meetings.open) > mostSpans {
			t.Fatalf("%d spans and %d meetings are held", spans, len(p.meetings.open))
		}
	}
	if l := p.Finish().Latecomers; len(l) != 1 || l[0].Last != steps || l[0].HeldUp != (steps-1)*ms {
		t.Errorf("%+v", l)
	}
}

func TestMeetingsAreGivenUpWhenARankHasGone(t *testing.T) {
	p := newPair()
	p.step(0, 0, nil)
	for range 8 * mostSpans {
		p.match, p.now = p.match+1, p.now+10*ms
		p.Add(p.collective(0, p.now, p.now+ms))
	}
	if open := len(p.meetings.open); open > mostSpans {
		t.Errorf("%d meetings wait", open)
	}
}

func TestLateCollectiveThatComputingHidesIsNoFinding(t *testing.T) {
	p := newPair()
	for step := range int64(100) {
		p.match++
		late := step % 2 * 4 * ms
		for _, e := range []*event.Event{
			p.kernel(0, p.now, 10*ms), p.collective(0, p.now+ms, p.now+2*ms+late),
			p.kernel(1, p.now, 10*ms), p.collective(1, p.now+ms+late, p.now+2*ms+late),
		} {
			p.Add(e)
		}
		p.now += 10 * ms
	}
	p.expect(t)
}

func TestOneCheckpointIsMeasuredAgainstTheWholeTrace(t *testing.T) {
	p := newPair()
	p.Add(p.kernel(0, p.now, 600_000*ms))
	p.Add(p.kernel(1, p.now, 600_000*ms))
	p.now += 600_000 * ms
	p.step(0, 0, nil)
	p.step(1200*ms, 0, nil)
	p.expect(t)
}

func TestClocksThatCannotBeRightBlameNoOne(t *testing.T) {
	p := newPair()
	p.processes[1].ID.Host = "other"
	for step := range int64(100) {
		p.step(step%2*4*ms, 0, func(e *event.Event) {
			if e.Process == p.processes[1] {
				e.Time, e.Span.Start = e.Time+2000*ms, e.Span.Start+2000*ms
			}
		})
	}
	if r := p.Finish(); len(r.Findings) > 0 || len(r.CannotTell) != 1 || r.CannotTell[0].About != "clocks" {
		t.Errorf("%+v", r)
	}
}
