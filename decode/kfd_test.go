package decode

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// A driverScript writes the records of two GPUs, whose ids are a and b. Lines count their time from
// the script's start.
type driverScript struct {
	*script
	sequence uint64
}

func newDriverScript(t *testing.T) *driverScript {
	s := &driverScript{script: newScript(t, record.ProcessInfo{PID: 42})}
	s.write(record.DefineGPU, 0, record.Fields{record.GPUAddress: 0xa00, record.GPUID: 0xa}, "")
	return s
}

func (s *driverScript) on(gpu uint64, kind record.Kind, more record.Fields, tail string) {
	fields := record.Fields{record.SMISequence: s.sequence, record.SMIGPU: gpu << 8, record.SMIGPUID: gpu, record.SMIPageSize: 4096}
	maps.Copy(fields, more)
	s.now += tick
	s.sequence++
	s.write(kind, 0, fields, tail)
	s.write(record.Watermark, 0, nil, "")
}

func (s *driverScript) lines(gpu uint64, lines ...string) {
	for _, line := range lines {
		var id string
		var at int64
		if _, err := fmt.Sscanf(line, "%s %d -42", &id, &at); err == nil {
			line = fmt.Sprintf("%s %d %s", id, 1e9+at, strings.SplitN(line, " ", 3)[2])
		}
		s.on(gpu, record.SMILine, nil, line)
	}
}

// wantDriverEvents compares events in a short form, with times from the script's start.
func wantDriverEvents(t *testing.T, all events, want ...string) {
	t.Helper()
	var got []string
	for _, e := range all {
		words := []string{e.Name, fmt.Sprint(e.Time % 1e9)}
		add := func(applies bool, word ...any) {
			if applies {
				words = append(words, fmt.Sprint(word...))
			}
		}
		add(e.Span.Timing == Observed && e.Span.Start == e.Time, "+", e.Span.Duration)
		add(e.GPU != "", e.GPU)
		add(e.From != "", e.From, ">", e.To)
		add(e.Bytes.OK, e.Bytes.Value, "B")
		add(e.Kind == KindCounter, "=", e.Value)
		add(e.Unfinished, "unfinished")
		add(e.HostDuration.OK, "for ", e.HostDuration.Value)
		add(e.Count.OK, "x", e.Count.Value)
		if d := e.Driver; d != nil {
			add(d.Trigger != "", d.Trigger)
			add(d.Access+d.Outcome != "", d.Access, "/", d.Outcome)
			add(d.Error.OK, "error ", d.Error.Value)
			add(d.StartUnseen, "no start")
		}
		add(e.Kind == KindKFD && e.Message != "", e.Message)
		got = append(got, strings.Join(words, " "))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAStartAndItsEndAreOneEvent(t *testing.T) {
	s := newDriverScript(t)
	s.lines(0xa,
		"7 10 -42 @100(a) W", "5 11 -42 @100(2) 0->a 0:0 1", "5 12 -42 @200(1) 0->a 0:0 0", "6 15 -42 @100(2) 0->a 1",
		"6 16 -42 @200(1) 0->a 0 -12", "8 20 -42 @100(a) M", "b 30 -42 @100(100000) ff 2", "3 1 HWS hang", "4 1", "2 4:9")
	all := s.decoded()
	wantDriverEvents(t, all.of(KindKFD),
		"page_fault 10 +10 0000:0a:00.0 write/migrated",
		"migrate 11 +4 0000:0a:00.0 host>0000:0a:00.0 8192B gpu_fault",
		"migrate 12 +4 0000:0a:00.0 host>0000:0a:00.0 4096B prefetch error -12",
		"unmap 30 kfd:ff 4294967296B cpu_unmap",
		"reset 80000 0000:0a:00.0 for 10000 HWS hang",
		"thermal_throttle 100000 0000:0a:00.0 x9")
	if notes := all.notes(); notes != nil {
		t.Error(notes)
	}
}

func TestEvictionsNestAndOutlastARescheduledRestore(t *testing.T) {
	s := newDriverScript(t)
	s.lines(0xa, "9 10 -42 a 2", "a 11 -42 a R", "9 12 -42 a 1")
	s.lines(0xb, "9 13 -42 b 0")
	s.lines(0xa, "a 14 -42 a", "a 20 -42 a 0", "a 21 -42 a")
	all := s.decoded()
	wantDriverEvents(t, all.of(KindKFD),
		"queue_eviction 10 +10 0000:0a:00.0 ttm",
		"restore_rescheduled 11 0000:0a:00.0 ttm",
		"queue_eviction 12 +2 0000:0a:00.0 userptr",
		"queue_eviction 13 0000:0b:00.0 unfinished for 79987 svm",
		"queue_eviction 21 0000:0a:00.0 no start")
	if !cmp.Equal(all.notes(), []string{"kfd_unmatched"}) {
		t.Error(all.notes())
	}
}

func TestNothingIsPairedAcrossALoss(t *testing.T) {
	const broken, whole = "queue_eviction 1 0000:0a:00.0 unfinished svm", "queue_eviction 1 +1 0000:0a:00.0 svm"
	for name, test := range map[string]struct {
		lose func(*driverScript)
		want string
	}{
		"in the driver":  {func(s *driverScript) { s.on(0xa, record.SMIBreak, nil, "") }, broken},
		"in the backlog": {func(s *driverScript) { s.on(0, record.SMILoss, record.Fields{record.SMICause: record.SMIRefused}, "") }, broken},
		"in the capture": {func(s *driverScript) { s.sequence++ }, broken},
		"on another GPU": {func(s *driverScript) { s.on(0xb, record.SMIBreak, nil, "") }, whole},
		"in the ring":    {func(s *driverScript) { s.lose(5) }, whole},
	} {
		t.Run(name, func(t *testing.T) {
			s := newDriverScript(t)
			s.lines(0xa, "9 1 -42 a 0")
			test.lose(s)
			s.lines(0xa, "a 2 -42 a")
			wantDriverEvents(t, s.decoded().of(KindKFD)[:1], test.want)
		})
	}
}

func TestAMigrationThatNeverEndsGetsNoDuration(t *testing.T) {
	s := newDriverScript(t)
	s.lines(0xa, "5 1 -42 @1(1) 0->a 0:0 0", "5 2 -42 @1(1) 0->a 0:0 0", "6 3 -42 @1(1) 0->a 0", "7 4 -42 @1(a) R")
	s.now += int64(2 * time.Minute)
	s.newSegment()
	wantDriverEvents(t, s.decoded().of(KindKFD),
		"migrate 1 0000:0a:00.0 host>0000:0a:00.0 4096B unfinished prefetch",
		"migrate 2 +1 0000:0a:00.0 host>0000:0a:00.0 4096B prefetch",
		"page_fault 4 0000:0a:00.0 unfinished read/")
}

func TestMigratedBytesAddUpWithoutTheFailedOnes(t *testing.T) {
	s := newDriverScript(t)
	s.lines(0xa,
		"5 1 -42 @1(1) 0->a 0:0 0", "6 5 -42 @1(1) 0->a 0", "6 5 -42 @9(2) 0->a 0 0", "6 7 -42 @1(8) 0->a 0 -14", "6 9 -42 @1(1) a->0 2")
	wantDriverEvents(t, s.decoded().of(KindCounter),
		"migrated_to_gpu 1 0000:0a:00.0 =0", "migrated_to_gpu 5 0000:0a:00.0 =4096", "migrated_to_gpu 6 0000:0a:00.0 =12288",
		"migrated_to_host 9 0000:0a:00.0 =4096")
}

func readLog(t *testing.T, text string, each func(*Event, *strings.Reader)) {
	t.Helper()
	in := strings.NewReader(text)
	r, err := NewReader(in)
	for err == nil {
		var e *Event
		if e, err = r.Read(); err == nil {
			each(e, in)
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
}

func TestALogKeepsItsProcessesApart(t *testing.T) {
	var all events
	readLog(t, "9 1 -7 a 0\n9 2 -8 a 1\nepoch 1\na 5 -7 a\n1 7:python\ne 6 -1 3\na 9 -8 a\n", func(e *Event, _ *strings.Reader) { all = append(all, *e) })
	wantDriverEvents(t, all.of(KindKFD),
		"queue_eviction 1 +4 kfd:a svm", "vm_fault 5", "queue_eviction 2 kfd:a unfinished userptr", "queue_eviction 9 kfd:a no start")
	wantDriverEvents(t, all.of(KindLost), "kfd_dropped 6 for 0 x3")
	if diff := cmp.Diff([]string{"kfd_unmatched", "log_times", "log_untimed", "log_other_output"}, all.notes()); diff != "" {
		t.Error(diff)
	}
}

func TestStartsWithNoEndDoNotPileUp(t *testing.T) {
	const starts = 30_000
	var text strings.Builder
	for i := range starts / 2 {
		fmt.Fprintf(&text, "7 %d -7 @%x(a) W\n9 %[1]d -7 a 0\n", i, i)
	}
	var early, total int
	readLog(t, text.String(), func(e *Event, in *strings.Reader) {
		if e.Kind == event.KindKFD {
			if total++; in.Len() > 0 {
				early++
			}
		}
	})
	if total != starts || early < starts/2 {
		t.Errorf("%d events, %d of them before the end of the input", total, early)
	}
}
