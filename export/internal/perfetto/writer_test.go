package perfetto

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/testbed/traceproc"
	"github.com/gtrace/gtrace/internal/text"
)

func TestNoEventsMakeAValidTrace(t *testing.T) {
	checkSlices(t, load(t))
}

func TestPerfettoKnowsTheTimeOfDay(t *testing.T) {
	tr := load(t, call(rank(0), event.KindMark, "mark", 5))
	if got := tr.Query(`select abs_time_str(ts) from slice`)[0].Text(0); got != "2026-09-21T14:13:20.000000005" {
		t.Errorf("the mark is at %s", got)
	}
}

func TestAnyBytesStayText(t *testing.T) {
	const odd = "=a\x00b\x1b[0m\xff\n\"c\",é"
	p := &event.Process{ID: event.ProcessID{Host: odd, PID: 1}, Command: odd}
	var events []event.Event
	for kind := event.KindCollective; kind.String() != ""; kind++ {
		e := timed(call(p, kind, odd, 1), event.Bound, 1, 2, 1)
		e.Thread, e.Stream, e.GPU, e.Unit, e.Cure, e.Stack = odd, odd, odd, odd, odd, []string{odd}
		e.Comm = &event.Communicator{Name: odd}
		e.Driver = &event.DriverEvent{Trigger: odd}
		events = append(events, e)
	}
	packet, stalled := events[event.KindKernel-1], events[event.KindKFD-1]
	packet.Packet, stalled.Name = &event.Packet{}, event.QueueEviction
	events = append(events, packet, stalled)
	rows := load(t, events...).Query(`
		select name from slice union select name from track union select name from thread
		union select name from process union select string_value from args`)
	escaped := 0
	for _, r := range rows {
		s := r.Text(0)
		if !utf8.ValidString(s) || strings.ContainsFunc(s, unicode.IsControl) {
			t.Errorf("not text: %q", s)
		}
		if strings.Contains(s, text.Valid(odd)) {
			escaped++
		} else if strings.Contains(s, "=a") {
			t.Errorf("mangled: %q", s)
		}
	}
	if escaped < 5 {
		t.Errorf("only %d strings hold the name: %q", escaped, rows)
	}
}

func TestNamesSurviveTheResetOfTheInternedStrings(t *testing.T) {
	const nameSize = 20_000
	var events []event.Event
	var want []drawn
	for i := range int64(2 * maxInternedBytes / nameSize) {
		name := fmt.Sprint(i, strings.Repeat("x", nameSize))
		events = append(events, timed(onStream(event.KindKernel, name, i), event.Bound, i, 5000, 1),
			timed(onStream(event.KindKernel, "same", i), event.Bound, i, 5000, 1))
		want = append(want, onMain(name, i), onMain("same", i))
	}
	tr := load(t, events...)
	checkSlices(t, tr, append(want, onGPU(fmt.Sprint(len(events), " kernels in flight"), 0, 5000))...)
	if got := tr.Query(`select count(*) from slice where extract_arg(arg_set_id, 'debug.stream') is not '0x1'`)[0].Int(0); got != 0 {
		t.Errorf("%d slices lost an argument", got)
	}
}

func TestForgottenRowsComeBack(t *testing.T) {
	var events []event.Event
	var want []drawn
	for i := range int64(maxRows + 2) {
		// The main thread and its stream come first and last, and their slices cross.
		id := int(i % (maxRows + 1))
		e := lasting(timed(call(rank(0), event.KindKernel, "k", i), event.Bound, i, i+ms, uint64(i+1)), ms)
		e.TID, e.Stream = rank(0).ID.PID+id, fmt.Sprint(id)
		events = append(events, e)
		want = append(want, drawn{rank0, "main", "k", i, i + ms}, drawn{rank0, "GPU stream " + e.Stream, "1 kernel in flight", i, i + ms})
	}
	checkSlices(t, load(t, events...), want...)
}

func TestAReusedStackIsReadAgain(t *testing.T) {
	var out bytes.Buffer
	w := New(&out)
	frames := make([]string, 1)
	for _, name := range []string{"first", "second"} {
		e := call(rank(0), event.KindMark, name, 1)
		frames[0], e.Stack = name, frames
		if err := w.Write(&e); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	checkArgs(t, traceproc.Load(t, out.Bytes()), "second", map[string]any{"tid": int64(100), "stack": "second"})
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestAFullDiskIsReportedAtOnceAndAtClose(t *testing.T) {
	w := New(fullDisk{})
	write := kernelWriter(w, event.Bound)
	var err error
	for i := 0; err == nil && i < flushSize; i++ {
		err = write()
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("Write: %v", err)
	}
	if err := w.Close(); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("Close: %v", err)
	}
	if err := write(); !errors.Is(err, errClosed) {
		t.Errorf("Write after Close: %v", err)
	}
}
