package decode

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

func (s *script) numbered(correlation uint64) {
	s.hit(record.AgentCall, record.Fields{record.CallCorrelation: correlation})
}

// worked writes CUPTI's record of a kernel, unless more says otherwise.
func (s *script) worked(correlation uint64, start, duration int64, more record.Fields) {
	fields := record.Fields{
		record.WorkType: record.WorkIsKernel, record.WorkCorrelation: correlation, record.WorkStream: 7,
		record.WorkStart: uint64(start), record.WorkEnd: uint64(start + duration),
	}
	maps.Copy(fields, more)
	s.hit(record.AgentWork, fields)
}

// idle lets time pass, with the segments that a recorder cuts meanwhile.
func (s *script) idle(d time.Duration) {
	const segment = 250 * time.Millisecond
	for ; d > 0; d -= segment {
		s.now += int64(segment)
		s.newSegment()
	}
}

func device(start, duration int64) event.Span {
	return event.Span{Timing: event.Device, Start: start, Duration: duration}
}

func TestCUPTIsTimesReplaceABoundHoweverLateAndInWhateverOrder(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	first := s.launch(streamA)
	s.numbered(10)
	second := s.launch(streamA)
	s.numbered(12)
	s.sync(streamA)
	s.idle(5 * time.Second)
	s.worked(12, second+500, 30, nil)
	s.worked(10, first-3000, 20, nil)
	got := s.decoded().of(event.KindKernel)
	if len(got) != 2 || got[0].Span != device(first, 20) || got[1].Span != device(second+500, 30) {
		t.Errorf("launched at %d and %d: %+v", first, second, got)
	}
}

func TestWorkWhoseRecordNeverComesKeepsItsBoundAndIsNotDoubled(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	var launched []int64
	for number := range uint64(3) {
		launched = append(launched, s.launch(streamA))
		s.numbered(number)
	}
	waited := s.sync(streamA)
	s.worked(1, launched[1], 5, nil)
	s.idle(time.Minute)
	s.worked(0, launched[0], 5, nil)
	all := s.decoded()
	got := all.of(event.KindKernel)
	if want := []int64{waited, launched[1] + 5, waited}; !slices.Equal(all.ends(), want) || got[0].Span.Batch == got[2].Span.Batch {
		t.Errorf("want ends %v in separate batches: %+v", want, got)
	}
	if !slices.Equal(all.notes(), []string{"cupti_times_missing"}) {
		t.Errorf("notes: %v", all.notes())
	}
}

func TestNumberAfterALossDoesNotGoToAnEarlierLaunch(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	s.launch(streamA)
	s.lose(2)
	s.numbered(5)
	s.worked(5, s.now, 9, nil)
	got := s.decoded().of(event.KindKernel)
	if len(got) != 2 || got[0].Span.Timing != event.Untimed || got[1].Span.Duration != 9 || got[1].Stream != "id 7" {
		t.Errorf("kernels: %+v", got)
	}
}

func TestWorkThatNoProbeSawIsKeptOnlyWithinTheTrace(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	before := s.now
	first := s.launch(streamA)
	s.numbered(1<<32 - 2)
	s.worked(1<<32-3, before, 1, nil)
	s.worked(1<<32-2, first+tick, 2, nil)
	s.worked(1, s.now, 3, nil) // the numbers wrap
	s.launch(streamA)
	s.numbered(2)
	s.worked(2, s.now, 4, nil)
	s.worked(3, s.now, 5, nil)
	var durations []int64
	for _, e := range s.decoded().of(event.KindKernel) {
		if durations = append(durations, e.Span.Duration); e.Stream != "0x10" {
			t.Errorf("stream of %+v", e)
		}
	}
	if !slices.Equal(durations, []int64{2, 3, 4}) {
		t.Errorf("durations: %v", durations)
	}
}

func TestSecondGPUEndsTheBoundsOfTheDefaultStream(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	for number, bus := range []uint64{0x1000, 0x2000} {
		s.launch(streamA)
		s.numbered(uint64(number))
		s.worked(uint64(number), s.now, 1, record.Fields{record.WorkBus: bus})
	}
	s.launch(0)
	s.sync(0)
	got := s.decoded().of(event.KindKernel)
	if got[0].GPU != "0000:01:00.0" || got[1].GPU != "0000:02:00.0" || got[2].Span.Timing != event.Untimed {
		t.Errorf("kernels: %+v", got)
	}
}

func TestRecordsThatCUPTIDropsDuringTheTraceAreALoss(t *testing.T) {
	s := newScript(t, record.ProcessInfo{})
	for _, total := range []uint64{40, 40, 43} {
		s.hit(record.AgentState, record.Fields{record.StateCUPTI: record.CUPTIOn, record.StateDropped: total})
	}
	if got := s.decoded().of(event.KindLost); len(got) != 1 || got[0].Count.Value != 3 {
		t.Errorf("losses: %+v", got)
	}
}

func TestWorkThatIsHeldBackIsBounded(t *testing.T) {
	const launches = 1 << 17
	s := newScript(t, record.ProcessInfo{})
	for number := range uint64(launches) {
		s.launch(streamA)
		if s.numbered(number); number%1000 == 0 {
			s.sync(streamA)
		}
	}
	s.hit(record.Mark, nil)
	if before := s.inOrderUntil(event.KindMark).of(event.KindKernel); len(before) < launches/3 {
		t.Errorf("only %d of %d kernels have left", len(before), launches)
	}
}

func TestSheddingKernelsSaysThatCUPTIsTimesWentWithThem(t *testing.T) {
	for status, want := range map[uint64]bool{record.CUPTIOn: true, record.CUPTIOff: false} {
		s := newScript(t, record.ProcessInfo{})
		s.hit(record.AgentState, record.Fields{record.StateCUPTI: status})
		s.launch(streamA)
		s.numbered(10)
		s.shed(record.Work)
		if notes := s.decoded().notes(); slices.Contains(notes, "cupti_shed") != want {
			t.Errorf("with CUPTI in state %d, the notes are %q", status, notes)
		}
	}
}
