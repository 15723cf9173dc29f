package perfetto

import (
	"fmt"
	"testing"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/testbed/traceproc"
)

func TestProcessesWithOnePIDStayApart(t *testing.T) {
	var events []event.Event
	for i, id := range []event.ProcessID{
		{Host: "a", PID: 7}, {Host: "b", PID: 7}, {Host: "a", PID: 7, Start: 9}, {Host: "a", PID: 7, Execs: 1},
	} {
		p := &event.Process{ID: id, Command: fmt.Sprint("job", i)}
		worker := lasting(call(p, event.KindRange, "worker", int64(i)), 10)
		worker.TID, worker.Thread = 8, "worker"
		events = append(events, lasting(call(p, event.KindRange, "main", int64(i)), 10), worker)
	}
	var want []drawn
	for i, name := range []string{"job0 · a", "job1 (pid 7) · b", "job2 (pid 7) · a", "job3 (pid 7) · a"} {
		want = append(want, drawn{name, "main", "main", int64(i), int64(i + 10)}, drawn{name, "worker", "worker", int64(i), int64(i + 10)})
	}
	// This one's pid is the tid of the others' workers.
	events = append(events, call(&event.Process{ID: event.ProcessID{Host: "c", PID: 8}, Command: "job4"}, event.KindMark, "mark", 2))
	checkSlices(t, load(t, events...), append(want, drawn{"job4 · c", "main", "mark", 2, 2})...)
}

func TestRankLearnedLateNamesTheProcess(t *testing.T) {
	unranked := &event.Process{ID: rank(0).ID, Command: "python"}
	tr := load(t, call(unranked, event.KindMark, "a", 1), call(rank(0), event.KindMark, "b", 3), call(unranked, event.KindMark, "held", 2))
	checkSlices(t, tr, onMain("a", 1), onMain("b", 3), onMain("held", 2))
}

func TestLossAndNotes(t *testing.T) {
	launcher := &event.Process{ID: event.ProcessID{Host: "node01", PID: 50}, Command: "torchrun"}
	lost := event.Event{
		Kind: event.KindLost, Time: epoch + 20, HostDuration: event.Some[int64](5), Process: rank(0),
		Count: event.Some[uint64](12), Message: "the ring was full", Cure: "use a larger ring",
	}
	tr := load(t,
		event.Event{Kind: event.KindNote, Name: "undated"},
		lost,
		call(rank(0), event.KindMark, "mark", 30),
		event.Event{Kind: event.KindLost, Time: epoch + 40},
		call(launcher, event.KindNote, "stripped", 50),
		lasting(call(launcher, event.KindProcess, "", 0), 100),
		lasting(call(rank(0), event.KindProcess, "", 0), 100),
	)
	const row, lostName = "trace coverage", "LOST 12 records: use a larger ring"
	checkSlices(t, tr, onMain("mark", 30),
		drawn{rank0, row, lostName, 20, 25}, drawn{rank0, row, "traced", 0, 100},
		drawn{"", row, "note: undated", 20, 20}, drawn{"", row, "note: stripped", 50, 50},
		drawn{"", row, "LOST an unknown number of records", 40, 40})
	checkArgs(t, tr, lostName, map[string]any{
		"host": "node01", "pid": int64(100), "world_rank": int64(0), "host_duration_ns": int64(5),
		"count": int64(12), "message": lost.Message, "cure": lost.Cure,
	})
	if rows := tr.Query(`select name from process where pid = 50`); len(rows) > 0 {
		t.Errorf("the launcher has a group: %v", rows)
	}
}

func TestCounters(t *testing.T) {
	sample := func(p *event.Process, name string, at, value int64, unit string) event.Event {
		return event.Event{Kind: event.KindCounter, Name: name, Time: epoch + at, Process: p, Value: float64(value), Unit: unit}
	}
	busy := sample(nil, "gpu_busy", 4, 93, "%")
	busy.GPU = "0000:17:00.0"
	tr := load(t, sample(rank(0), "gpu_memory", 2, -512, "bytes"), sample(rank(0), "gpu_memory", 1, 80<<30, "bytes"),
		sample(rank(1), "gpu_memory", 3, 0, "bytes"), busy)
	got := tr.Counters()
	for i := range got {
		if got[i].Process == "" {
			// v47 drops the units that it has no constant for.
			got[i].Unit = ""
		}
	}
	checkSame(t, got, []traceproc.Counter{
		{TS: epoch + 1, Value: 80 << 30, Track: "gpu_memory", Unit: "bytes", Process: rank0},
		{TS: epoch + 2, Value: -512, Track: "gpu_memory", Unit: "bytes", Process: rank0},
		{TS: epoch + 3, Track: "gpu_memory", Unit: "bytes", Process: "rank 1 · node01"},
		{TS: epoch + 4, Value: 93, Track: "gpu_busy"},
	})
}

func TestPaddingIsOnlyWhatRankOrderNeeds(t *testing.T) {
	for _, test := range []struct {
		name   string
		slices []int
		want   int64
	}{
		{"equal ranks", []int{5, 5, 5}, 0},
		{"a busier last rank", []int{5, 9, 7}, 4},
		{"10 sorts before 9 by name", []int{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}, 10},
		{"too costly", []int{1, minPaddingBudget + 2}, 0},
	} {
		t.Run(test.name, func(t *testing.T) {
			var events []event.Event
			for r, n := range test.slices {
				for range n {
					events = append(events, call(rank(r), event.KindMark, "mark", 1))
				}
			}
			if _, slices := encode(t, events); int64(slices-len(events)) != test.want {
				t.Errorf("%d slices of padding, want %d", slices-len(events), test.want)
			}
		})
	}
}
