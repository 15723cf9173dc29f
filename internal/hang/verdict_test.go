package hang

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/event"
)

// A rank is a made-up snapshot of one process.
type rank struct {
	id, world int
	host      string
	at        time.Duration
	watched   time.Duration
	moved     bool
	thread    event.ThreadState
	stack     []string
	comms     []place
	dead      []place
}

type place struct {
	hash       uint64
	rank, size int
	state      event.CommState
}

const allGather, allReduce = 2, 4

func issued(allReduces uint64) event.CommState {
	return event.CommState{Issued: event.Some(event.Counts{allReduce: allReduces})}
}

// grid returns ranks that wait, each in a tensor parallel communicator and then a data parallel one.
func grid(tp, dp int) (ranks []*rank) {
	for id := range tp * dp {
		ranks = append(ranks, &rank{
			id: id, world: tp * dp, host: fmt.Sprint("node", id/tp), watched: 5 * time.Second,
			thread: event.ThreadState{State: "running", Inside: event.InsideDriver}, stack: []string{"step (train.py:9)"},
			comms: []place{{uint64(1<<32 + id/tp), id % tp, tp, issued(6750)}, {uint64(2<<32 + id%tp), id / tp, dp, issued(500)}},
		})
	}
	return ranks
}

func (r *rank) reads() {
	r.thread, r.stack = event.ThreadState{State: "sleeping", Syscall: "read", Inside: event.InsideJob}, []string{"load (/job/dataset.py:88)"}
}

func (r *rank) issued(tp, dp uint64) { r.comms[0].state, r.comms[1].state = issued(tp), issued(dp) }

func (r *rank) addTo(v *Verdict) {
	process := &event.Process{ID: event.ProcessID{Host: r.host, PID: 100 + r.id}, WorldRank: event.Some(r.id)}
	add := func(name string, state event.State, p *place) {
		e := event.Event{
			Kind: event.KindState, Name: name, Process: process, Time: int64(r.at), HostDuration: event.Some(int64(r.watched)),
			State: &state, TID: process.ID.PID, Stack: r.stack,
		}
		if p != nil {
			e.Comm = &event.Communicator{Handle: p.hash, Hash: event.Some(p.hash), Rank: event.Some(p.rank), Ranks: event.Some(p.size)}
		}
		v.Add(&e)
	}
	add(event.StateOfProcess, event.State{WorldSize: event.Some(r.world)}, nil)
	for _, p := range r.comms {
		add(event.StateOfComm, event.State{Moved: r.moved, Comm: &p.state}, &p)
	}
	add(event.StateOfThread, event.State{Thread: new(r.thread)}, nil)
	for _, p := range r.dead {
		add(event.StateOfDead, event.State{Dead: &event.DeadState{PID: 7}}, &p)
	}
}

func reportOn(ranks []*rank) *Report {
	v := New()
	for _, r := range ranks {
		if r != nil {
			r.addTo(v)
		}
	}
	return v.Report()
}

func outcome(r *Report) string {
	parts := []string{r.Verdict}
	for _, f := range r.Findings {
		parts = append(parts, fmt.Sprint(f.Cause, f.Ranks))
		if f.Blocked != nil {
			parts = append(parts, fmt.Sprint("blocks", f.Blocked.Ranks))
		}
	}
	if r.NotCaptured != nil {
		parts = append(parts, fmt.Sprint("missing", r.NotCaptured.Ranks))
	}
	return strings.Join(parts, " ")
}

func each(change func(*rank)) func([]*rank) {
	return func(ranks []*rank) {
		for _, r := range ranks {
			change(r)
		}
	}
}

func TestVerdicts(t *testing.T) {
	for name, test := range map[string]struct {
		plant func([]*rank)
		want  string
	}{
		"all move":         {each(func(r *rank) { r.moved = true }), "running"},
		"none waits":       {each((*rank).reads), "idle"},
		"all wait":         {func([]*rank) {}, "stuck none_finished[] blocks[0 1 2 3]"},
		"a glance":         {each(func(r *rank) { r.watched = time.Millisecond }), "unclear"},
		"threads unread":   {each(func(r *rank) { r.thread.Inside = "" }), "unclear"},
		"replays":          {each(func(r *rank) { r.comms[0].state.Graphs = true }), "unclear"},
		"symmetric memory": {each(func(r *rank) { r.comms[0].state.Windows = true }), "unclear"},
		"a replay, asleep": {each(func(r *rank) { r.comms[0].state.Graphs, r.thread.Asleep = true, true }), "stuck none_finished[] blocks[0 1 2 3]"},
		"moving hosts, read at different moments": {each(func(r *rank) {
			r.moved, r.at = true, time.Duration(r.id/2)*time.Minute
			r.issued(uint64(r.id*100), uint64(r.id*50))
		}), "running"},
		"long steps, read a minute apart": {func(r []*rank) {
			each(func(r *rank) { r.at = time.Minute; r.issued(6756, 503) })(r[2:])
			each((*rank).reads)(r[:2])
		}, "unclear"},
		"the culprit is read last": {func(r []*rank) {
			each(func(r *rank) { r.at = time.Minute; r.issued(6650, 450); r.reads() })(r[2:])
		}, "stuck never_arrived[2 3] blocks[0 1]"},
		"victims are behind too": {func(r []*rank) {
			r[2].reads()
			r[2].issued(6650, 450)
			r[3].issued(6653, 450)
		}, "stuck never_arrived[2] blocks[0 1 3]"},
		"a victim polls on its host": {func(r []*rank) {
			r[2].reads()
			r[2].issued(6650, 450)
			r[3].reads()
			r[3].issued(6653, 450)
		}, "stuck never_arrived[2] blocks[0 1 3]"},
		"a rank works alone": {func(r []*rank) { r[2].moved = true; r[2].issued(6650, 450) }, "unclear"},
		"behind on its GPU":  {func(r []*rank) { r[2].issued(6650, 450) }, "stuck waits_for_gpu[2] blocks[0 1 3]"},
		"behind, in the network": {func(r []*rank) {
			r[2].issued(6650, 450)
			r[2].comms[1].state.ProxyOps = event.Some[uint64](2)
		}, "stuck none_finished[] blocks[0 1 2 3]"},
		"a pair is stuck": {func(r []*rank) { r[2].issued(6650, 450); r[3].issued(6650, 450) }, "stuck none_finished[] blocks[0 1 2 3]"},
		"another collective": {func(r []*rank) {
			r[2].issued(6649, 450)
			r[2].comms[0].state.Issued.Value[allGather] = 1
			r[3].issued(6650, 450)
		}, "stuck different_collectives[2] blocks[0 1 3]"},
		"another order": {func(r []*rank) {
			for _, id := range []int{0, 3} {
				r[id].issued(6751, 500)
				r[id^1].issued(6750, 501)
			}
		}, "stuck different_order[0 1 2 3]"},
		"not captured":                    {func(r []*rank) { r[2] = nil }, "stuck not_captured[] blocks[0 1 3] missing[2]"},
		"behind one that is not captured": {func(r []*rank) { r[2] = nil; r[3].issued(6653, 450) }, "stuck not_captured[] blocks[0 1 3] missing[2]"},
		"healthy, with a host missing": {func(r []*rank) {
			r[0].moved, r[1].moved, r[2], r[3] = true, true, nil, nil
		}, "running missing[2 3]"},
		"died": {func(r []*rank) {
			r[3].dead, r[2] = r[2].comms[:1], nil
			r[3].issued(6653, 450)
		}, "stuck died[2] blocks[0 1 3]"},
		"ended, and no one waits": {func(r []*rank) {
			each((*rank).reads)(r)
			r[3].dead, r[2] = r[2].comms[:1], nil
		}, "unclear"},
		"a stage reads, and the one that waits for it is behind": {func(r []*rank) {
			r[1].reads()
			r[0].issued(6750, 499)
		}, "stuck never_arrived[1] blocks[0 2 3]"},
		"half of the stages read":                {func(r []*rank) { each((*rank).reads)(r[:2]) }, "stuck never_arrived[0 1] blocks[2 3]"},
		"behind on its GPU, and one ahead polls": {func(r []*rank) { r[0].reads(); r[2].issued(6650, 450) }, "stuck waits_for_gpu[2] blocks[0 1 3]"},
		"no communicator yet": {func(r []*rank) {
			each(func(r *rank) { r.thread.Inside = event.InsideNCCL; r.issued(0, 0) })(r)
			r[2].comms = nil
			r[2].reads()
		}, "stuck never_arrived[2] blocks[0 1 3]"},
	} {
		ranks := grid(2, 2)
		test.plant(ranks)
		r := reportOn(ranks)
		if got := outcome(r); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
		for _, f := range r.Findings {
			if len(f.Evidence) == 0 || len(f.Moments) == 0 || f.Moments[0].Process == nil {
				t.Errorf("%s: no evidence or moment in %+v", name, f)
			}
		}
	}
}

func TestMessageNamesTheCollectiveAndTheLine(t *testing.T) {
	ranks := grid(4, 1)
	ranks[2].reads()
	ranks[2].issued(6650, 500)
	const want = "3 of 4 ranks issued AllReduce 6650 on this communicator; rank 2 stopped at 6649, and is in read under dataset.py:88"
	if f := reportOn(ranks).Findings; len(f) != 1 || f[0].Message != want || f[0].Comm != "0000000100000000" {
		t.Errorf("%+v", f)
	}
}

func TestTheLatestSnapshotOfAProcessCountsOnce(t *testing.T) {
	early, late := grid(2, 2), grid(2, 2)
	each(func(r *rank) { r.moved = true })(early)
	each(func(r *rank) { r.at = time.Hour })(late)
	r := reportOn(append(append(append(early, late...), late...), early...))
	if got := outcome(r); got != "stuck none_finished[] blocks[0 1 2 3]" || r.Communicators[0].Captured != 2 {
		t.Errorf("%s: %+v", got, r.Communicators)
	}
}

func TestTwoJobsAreJudgedApart(t *testing.T) {
	stuck, healthy := grid(2, 2), grid(2, 2)
	stuck[2].reads()
	stuck[2].issued(1, 1)
	each(func(r *rank) { r.moved, r.host = true, "other"; r.comms[0].hash += 99; r.comms[1].hash += 99 })(healthy)
	if got := outcome(reportOn(append(healthy, stuck...))); got != "stuck never_arrived[2] blocks[0 1 3]" {
		t.Error(got)
	}
}

func TestTextFromTheJobStaysText(t *testing.T) {
	ranks := grid(2, 2)
	ranks[2].reads()
	ranks[2].issued(1, 1)
	ranks[2].stack, ranks[2].host = []string{"f\x1b[2J (\xff\x1b.py:1)"}, "\x1b\xff"
	r := reportOn(ranks)
	var out bytes.Buffer
	if err := r.WriteText(&out, 60); err != nil || bytes.IndexByte(out.Bytes(), 0x1b) >= 0 || bytes.IndexByte(out.Bytes(), 0xff) >= 0 {
		t.Errorf("%v: %q", err, out.String())
	}
	if encoded, err := json.Marshal(r); err != nil || bytes.Contains(encoded, []byte(`\ufffd`)) || bytes.ContainsRune(encoded, '\ufffd') {
		t.Errorf("%v: %s", err, encoded)
	}
}

// largeJob has 16,384 ranks, whose hosts have each got to another count.
func largeJob() []*rank {
	ranks := grid(8, 2048)
	each(func(r *rank) { r.issued(6750, uint64(500+r.id/8)) })(ranks)
	ranks[9001].reads()
	ranks[9001].issued(6650, 450)
	return ranks
}

func TestOneRankIsFoundAmongSixteenThousand(t *testing.T) {
	r := reportOn(largeJob())
	if len(r.Findings) != 1 || r.Findings[0].String() != "rank 9001" || r.Findings[0].Blocked.Len() != 16383 || len(r.Stacks) != 2 {
		t.Errorf("%d findings and %d stacks", len(r.Findings), len(r.Stacks))
	}
}

func BenchmarkSixteenThousandRanks(b *testing.B) {
	ranks := largeJob()
	for b.Loop() {
		reportOn(ranks)
	}
}

func TestAProcessWithoutCountersIsStuckOnlyIfItSleeps(t *testing.T) {
	for asleep, want := range map[bool]string{false: "unclear", true: "stuck waits_for_gpu[0]"} {
		ranks := grid(1, 1)
		ranks[0].comms, ranks[0].thread.Asleep = nil, asleep
		if got := outcome(reportOn(ranks)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestRanksOnTheHostAreCitedThoughNotBlamed(t *testing.T) {
	ranks := grid(4, 1)
	each((*rank).reads)(ranks[1:])
	f := reportOn(ranks).Findings
	if len(f) != 1 || f[0].Cause != NoneFinished || !strings.Contains(strings.Join(f[0].Evidence, "."), "Ranks 1-3 are in read under dataset.py:88") {
		t.Errorf("%+v", f)
	}
}

func TestARankThatLagsInALaunchIsNotBlamed(t *testing.T) {
	for _, function := range []string{"cuLaunchKernel", "cudaGraphLaunch", "hipModuleLaunchKernel", "ncclAllReduce"} {
		ranks := grid(4, 1)
		each(func(r *rank) { r.thread.Function = function; r.issued(702, 0) })(ranks)
		ranks[0].issued(700, 0)
		if got := outcome(reportOn(ranks)); got != "stuck none_finished[] blocks[0 1 2 3]" {
			t.Errorf("%s: %s", function, got)
		}
	}
}

func TestCountsWhoseSumOverflowsKeepTheirOrder(t *testing.T) {
	for _, fewer := range []event.Counts{{1}, {math.MaxUint64}} {
		ranks := grid(2, 1)
		ranks[0].comms[0].state.Issued.Value, ranks[1].comms[0].state.Issued.Value = event.Counts{math.MaxUint64, 1}, fewer
		if got := outcome(reportOn(ranks)); got != "stuck waits_for_gpu[1] blocks[0]" {
			t.Errorf("%v: %s", fewer, got)
		}
	}
}

func TestASnapshotOfAnEarlierRunIsSetAside(t *testing.T) {
	for name, plant := range map[string]func(old *rank, now []*rank){
		"no communicators":    func(old *rank, now []*rank) { each(func(r *rank) { r.comms = nil })(append(now, old)) },
		"other communicators": func(old *rank, _ []*rank) { old.comms[0].hash, old.comms[1].hash = 98, 99 },
		"the same hashes":     func(*rank, []*rank) {},
	} {
		old, now := grid(2, 2)[0], grid(2, 2)
		old.host = "earlier"
		each(func(r *rank) { r.at, r.thread.Inside = time.Hour, event.InsideNCCL })(now)
		now[2].reads()
		plant(old, now)
		r := reportOn(append(now, old))
		if got := outcome(r); got != "stuck never_arrived[2] blocks[0 1 3]" || len(r.Remarks) != 1 || !strings.Contains(r.Remarks[0], "on earlier") {
			t.Errorf("%s: %s %q", name, got, r.Remarks)
		}
	}
}

func TestTheMissingRanksOfAllJobsShareOneBound(t *testing.T) {
	v, listed := New(), 0
	for _, r := range grid(8, 1) {
		r.comms, r.world = nil, maxJobSize/2-r.id
		r.addTo(v)
	}
	jobs, _ := v.jobs()
	for _, j := range jobs {
		if listed += len(j.missing); !j.partial {
			t.Error("a job that lacks ranks is taken as whole")
		}
	}
	if listed == 0 || listed > maxJobSize {
		t.Errorf("%d ranks are listed", listed)
	}
}
