package decode

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"testing"

	"github.com/gtrace/gtrace/internal/capture"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// A script writes the capture of one process, for what no real job does on demand. Its clock reads
// the same as Unix time, and each record is a tick after the last.
type script struct {
	t      testing.TB
	file   bytes.Buffer
	out    *capture.Writer
	now    int64
	thread uint32
}

const tick = 10_000

func newScript(t testing.TB, info record.ProcessInfo) *script {
	s := &script{t: t, now: 1e9, thread: 1}
	var err error
	if s.out, err = capture.NewWriter(&s.file); err != nil {
		t.Fatal(err)
	}
	s.newSegment()
	encoded, _ := json.Marshal(info)
	s.write(record.DefineProcess, 0, nil, string(encoded))
	return s
}

func (s *script) newSegment() {
	if err := s.out.Cut(); err != nil {
		s.t.Fatal(err)
	}
	s.write(record.Clock, 0, record.Fields{record.ClockUnix: uint64(s.now)}, "")
}

func (s *script) write(kind record.Kind, call uint16, fields record.Fields, tail string) {
	s.out.Append(record.New(record.Envelope{Kind: kind, Call: call, Process: 1, Thread: s.thread, Time: s.now}, fields, []byte(tail)))
}

// hit writes a probe's record, and returns its time. Each kind stands for a function of its own.
func (s *script) hit(kind record.Kind, fields record.Fields) int64 {
	return s.hitAs(kind, uint16(kind), fields, "")
}

func (s *script) hitAs(kind record.Kind, call uint16, fields record.Fields, tail string) int64 {
	s.now += tick
	s.write(record.DefineCall, call, nil, "call")
	s.write(kind, call, fields, tail)
	s.write(record.Watermark, 0, nil, "")
	if s.out.Full() {
		s.newSegment()
	}
	return s.now
}

func (s *script) syncReturns(status uint64) int64 {
	return s.hitAs(record.Return, uint16(record.Sync), record.Fields{record.ReturnStatus: status}, "")
}

func (s *script) launch(stream uint64) int64 {
	return s.hit(record.Launch, record.Fields{record.LaunchStream: stream})
}

func (s *script) sync(stream uint64) int64 {
	s.hit(record.Sync, record.Fields{record.HandleStream: stream})
	return s.syncReturns(0)
}

func (s *script) onEvent(kind record.Kind, stream, event uint64) {
	s.hit(kind, record.Fields{record.HandleStream: stream, record.HandleEvent: event})
}

func (s *script) allReduce(more record.Fields) {
	fields := record.Fields{
		record.CollectiveFunction: uint64(record.AllReduce), record.CommHandle: 0xc0, record.CommRank: 1, record.CommRanks: 2,
		record.CollectiveStream: 0x10, record.CollectiveCount: 1, record.CollectiveType: 0,
	}
	maps.Copy(fields, more)
	s.hit(record.Collective, fields)
}

func (s *script) lose(total uint64) { s.hit(record.Lost, record.Fields{record.LostTotal: total}) }

func (s *script) bytes() []byte {
	s.now += tick
	s.write(record.End, 0, nil, "")
	if err := s.out.Close(); err != nil {
		s.t.Fatal(err)
	}
	return s.file.Bytes()
}

type events []Event

// decoded returns the events in the order of their calls.
func (s *script) decoded() events {
	all := s.inOrderUntil(0)
	slices.SortStableFunc(all, func(a, b Event) int { return int(a.Time - b.Time) })
	return all
}

// inOrderUntil returns the events as they come, up to the first of a kind.
func (s *script) inOrderUntil(kind event.Kind) (all events) {
	r, err := NewReader(bytes.NewReader(s.bytes()))
	for err == nil {
		var e *Event
		if e, err = r.Read(); err == nil && e.Kind == kind {
			return all
		} else if err == nil {
			all = append(all, *e)
		}
	}
	if !errors.Is(err, io.EOF) {
		s.t.Fatal(err)
	}
	return all
}

func (all events) of(kind event.Kind) events {
	return slices.DeleteFunc(slices.Clone(all), func(e Event) bool { return e.Kind != kind })
}

// ends returns the end of each kernel's span, or 0.
func (all events) ends() (ends []int64) {
	for _, e := range all.of(event.KindKernel) {
		ends = append(ends, e.Span.End())
	}
	return ends
}

func (all events) notes() (codes []string) {
	for _, e := range all.of(event.KindNote) {
		codes = append(codes, e.Name)
	}
	return codes
}
