package traceproc

import (
	"bytes"
	"io"
	"os"
	"strings"
	"testing"
)

// A Trace is a trace that the trace processor has loaded. Its methods fail the test on any error.
type Trace struct {
	t      testing.TB
	engine *engine
}

// Open loads a file. The trace processor is stopped when the test ends.
func Open(t testing.TB, path string) *Trace {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	return load(t, file)
}

// Load is Open for a trace in memory.
func Load(t testing.TB, trace []byte) *Trace {
	t.Helper()
	return load(t, bytes.NewReader(trace))
}

func load(t testing.TB, trace io.Reader) *Trace {
	t.Helper()
	e, err := startEngine()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.stop)
	if err := e.load(trace); err != nil {
		t.Fatalf("load the trace: %v", err)
	}
	return &Trace{t, e}
}

// Query runs PerfettoSQL.
func (tr *Trace) Query(sql string) []Row {
	tr.t.Helper()
	rows, err := tr.engine.query(sql)
	if err != nil {
		tr.t.Fatalf("%s: %v", sql, err)
	}
	return rows
}

// A Slice is a slice or, with a Dur of 0, an instant. One that never ends has a Dur of -1.
type Slice struct {
	ID, TS, Dur    int64
	Name, Category string
	Depth          int
	// Track is empty for a thread's own track.
	Track   string
	TrackID int64
	// Thread and TID are empty outside a thread, and Process and PID outside a process.
	Thread, Process string
	TID, PID        int
	// Args holds int64, float64, string and bool values under the names that they were written with.
	Args map[string]any
}

// Slices returns all slices in the order of their starts.
func (tr *Trace) Slices() []Slice {
	tr.t.Helper()
	args := tr.argSets()
	var all []Slice
	for _, r := range tr.Query(`
		select s.id, s.ts, s.dur, s.name, s.category, s.depth, track.name, s.track_id,
			thread.name, process.name, thread.tid, process.pid, s.arg_set_id
		from slice s
		join track on track.id = s.track_id
		left join thread_track tt on tt.id = s.track_id
		left join thread on thread.utid = tt.utid
		left join process_track pt on pt.id = s.track_id
		left join process on process.upid = coalesce(pt.upid, thread.upid)
		order by s.ts, s.id`) {
		s := Slice{
			ID: r.Int(0), TS: r.Int(1), Dur: r.Int(2), Name: r.Text(3), Category: r.Text(4),
			Depth: int(r.Int(5)), Track: r.Text(6), TrackID: r.Int(7),
			Thread: r.Text(8), Process: r.Text(9), TID: int(r.Int(10)), PID: int(r.Int(11)),
		}
		if r[12] != nil {
			s.Args = args[r.Int(12)]
		}
		all = append(all, s)
	}
	return all
}

func (tr *Trace) argSets() map[int64]map[string]any {
	tr.t.Helper()
	sets := map[int64]map[string]any{}
	for _, r := range tr.Query(`
		select arg_set_id, key, value_type, coalesce(int_value, real_value, string_value)
		from args where key glob 'debug.*'`) {
		id, value := r.Int(0), r[3]
		if r.Text(2) == "bool" {
			value = r.Int(3) != 0
		}
		if sets[id] == nil {
			sets[id] = map[string]any{}
		}
		sets[id][strings.TrimPrefix(r.Text(1), "debug.")] = value
	}
	return sets
}

// A Flow is an arrow.
type Flow struct{ From, To Slice }

// Flows returns all arrows in the order in which they end.
func (tr *Trace) Flows() []Flow {
	tr.t.Helper()
	byID := map[int64]Slice{}
	for _, s := range tr.Slices() {
		byID[s.ID] = s
	}
	var all []Flow
	for _, r := range tr.Query(`select slice_out, slice_in from flow order by id`) {
		all = append(all, Flow{byID[r.Int(0)], byID[r.Int(1)]})
	}
	return all
}

// A Counter is one sample on a counter track.
type Counter struct {
	TS                   int64
	Value                float64
	Track, Unit, Process string
}

// Counters returns all samples in the order of their times.
func (tr *Trace) Counters() []Counter {
	tr.t.Helper()
	var all []Counter
	for _, r := range tr.Query(`
		select c.ts, c.value, t.name, t.unit, process.name
		from counter c
		join counter_track t on t.id = c.track_id
		left join process_counter_track pt on pt.id = c.track_id
		left join process on process.upid = pt.upid
		order by c.ts, c.id`) {
		all = append(all, Counter{r.Int(0), r.Float(1), r.Text(2), r.Text(3), r.Text(4)})
	}
	return all
}

// Complaints returns the import's statistics that are not 0, of any severity, except for those that
// every trace has. Perfetto counts some dropped data as mere information.
func (tr *Trace) Complaints() map[string]int64 {
	tr.t.Helper()
	stats := map[string]int64{}
	for _, r := range tr.Query(`
		select name, sum(value) from stats
		where value != 0 and name not glob '*_duration_ns' and name != 'clock_sync_cache_miss'
		group by name`) {
		stats[r.Text(0)] = r.Int(1)
	}
	return stats
}

// CheckClean fails the test if there are Complaints, or slices without a name or an end. That does
// not prove the trace right: slices that cross on one track swap their ends without a complaint.
func (tr *Trace) CheckClean() {
	tr.t.Helper()
	if stats := tr.Complaints(); len(stats) > 0 {
		tr.t.Errorf("Perfetto complains about the trace: %v", stats)
	}
	if broken := tr.Query(`select ts, dur, name from slice where name is null or dur < 0 limit 10`); len(broken) > 0 {
		tr.t.Errorf("slices without a name or an end: %v", broken)
	}
}
