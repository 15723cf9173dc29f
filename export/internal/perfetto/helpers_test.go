package perfetto

import (
	"bytes"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/testbed/traceproc"
)

const (
	epoch = int64(1_790_000_000_000_000_000)
	rank0 = "rank 0 · node01"
)

func rank(r int) *event.Process {
	return &event.Process{ID: event.ProcessID{Host: "node01", PID: 100 + r}, Command: "python", WorldRank: event.Some(r)}
}

// call returns an event on the main thread of p. Times in tests count from epoch.
func call(p *event.Process, kind event.Kind, name string, at int64) event.Event {
	return event.Event{Kind: kind, Name: name, Time: epoch + at, Process: p, TID: p.ID.PID, Thread: "main"}
}

func lasting(e event.Event, duration int64) event.Event {
	e.HostDuration = event.Some(duration)
	return e
}

func timed(e event.Event, timing event.Timing, start, end int64, batch uint64) event.Event {
	e.Span = event.Span{Timing: timing, Start: epoch + start, Duration: end - start, Batch: batch}
	return e
}

// encode passes all events through one variable, as the decoder does.
func encode(t *testing.T, events []event.Event) (trace []byte, slices int) {
	t.Helper()
	var out bytes.Buffer
	w := New(&out)
	var reused event.Event
	for _, reused = range events {
		if err := w.Write(&reused); err != nil {
			t.Fatal(err)
		}
	}
	reused = event.Event{}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes(), w.Slices()
}

func load(t *testing.T, events ...event.Event) *traceproc.Trace {
	t.Helper()
	trace, count := encode(t, events)
	tr := traceproc.Load(t, trace)
	tr.CheckClean()
	if got := tr.Query(`select count(*) from slice`)[0].Int(0); got != int64(count) {
		t.Errorf("Perfetto has %d slices, and Slices says %d", got, count)
	}
	return tr
}

// A drawn is a slice as a reader of the trace sees it. Row is the name of its thread or its track.
type drawn struct {
	Process, Row, Name string
	Start, End         int64
}

type arrow struct{ From, To drawn }

func seen(s traceproc.Slice) drawn {
	row := s.Track
	if s.TID != 0 {
		row = s.Thread
	}
	return drawn{s.Process, row, s.Name, s.TS - epoch, s.TS + s.Dur - epoch}
}

// checkSlices compares all slices but the padding.
func checkSlices(t *testing.T, tr *traceproc.Trace, want ...drawn) {
	t.Helper()
	var got []drawn
	for _, s := range tr.Slices() {
		if s.Track != paddingTrack {
			got = append(got, seen(s))
		}
	}
	checkSame(t, got, want)
}

func checkArrows(t *testing.T, tr *traceproc.Trace, want ...arrow) {
	t.Helper()
	var got []arrow
	for _, f := range tr.Flows() {
		got = append(got, arrow{seen(f.From), seen(f.To)})
	}
	checkSame(t, got, want)
}

// checkSame compares without regard to order, and stays fast and brief for long lists.
func checkSame[T comparable](t *testing.T, got, want []T) {
	t.Helper()
	surplus := map[T]int{}
	for _, v := range got {
		surplus[v]++
	}
	for _, v := range want {
		surplus[v]--
	}
	differences := 0
	for v, n := range surplus {
		if n == 0 {
			continue
		}
		if differences++; differences > 20 {
			return
		}
		t.Errorf("%+d of %+v", n, v)
	}
}

// checkArgs compares the arguments of the one slice that has the name.
func checkArgs(t *testing.T, tr *traceproc.Trace, name string, want map[string]any) {
	t.Helper()
	var got []map[string]any
	for _, s := range tr.Slices() {
		if s.Name == name {
			got = append(got, s.Args)
		}
	}
	if diff := cmp.Diff([]map[string]any{want}, got, cmpopts.EquateApprox(1e-9, 0)); diff != "" {
		t.Errorf("arguments of %s (-want +got):\n%s", name, diff)
	}
}
