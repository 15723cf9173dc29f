package decode

import (
	"cmp"
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gtrace/gtrace/internal/aql"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

const someQueue, someSignal = 0x7000, 0x5000

func aqlPacket(of aql.Type, signal uint64) string {
	packet := aql.Packet{0: byte(of), 1: 1}
	if of == aql.Kernel {
		copy(packet[4:], []byte{64, 0, 1, 0, 1, 0, 0, 0, 65, 0, 0, 0, 1, 0, 0, 0, 1})
		packet[33] = 0x10
	}
	binary.LittleEndian.PutUint64(packet[56:], signal)
	return string(packet[:])
}

// doorbell writes one packet that a doorbell found.
func (s *script) doorbell(rung, index, read uint64, packet string) {
	s.hitAs(record.Packet, uint16(record.Packet), record.Fields{
		record.PacketQueue: someQueue, record.PacketQueueID: 1, record.PacketProfiling: 8,
		record.PacketRung: rung, record.PacketIndex: index, record.PacketReadIndex: read,
		record.PacketWriteIndex: max(rung, index) + 1, record.PacketReadBy: uint64(s.now + tick),
	}, packet)
}

func (s *script) polled(previous int64, before, after, written uint64) {
	s.write(record.QueueProgress, 0, record.Fields{record.ProgressBegan: uint64(s.now), record.ProgressPrevious: uint64(previous)},
		string(record.Progress{Queue: someQueue, QueueID: 1, Before: before, After: after, WrittenBefore: written}.Append(nil)))
}

func (s *script) wait(d time.Duration) {
	s.now += int64(d)
	s.newSegment()
	s.write(record.Watermark, 0, nil, "")
}

// A ran is a packet as a model GPU runs it.
type ran struct {
	of               aql.Type
	rung, start, end int64
}

// runOnModel writes the records of packets on a GPU whose read index passes each at its start or its end.
func (s *script) runOnModel(packets []ran, atStart bool, interval int64) {
	readAt := func(time int64) uint64 {
		n := slices.IndexFunc(packets, func(p ran) bool { return p.start > time || !atStart && p.end > time })
		return uint64(cmp.Or(n+1, len(packets)+1) - 1)
	}
	var read, written uint64
	next, polled := 0, s.now
	for read < uint64(len(packets)) {
		if next < len(packets) && packets[next].rung <= polled+interval {
			s.now = packets[next].rung - tick
			s.doorbell(uint64(next), uint64(next), readAt(packets[next].rung), aqlPacket(packets[next].of, 0))
			next++
			continue
		}
		s.now = polled + interval
		if after := readAt(s.now); after != read || uint64(next) != written {
			s.polled(polled, read, after, written)
			read, written = after, uint64(next)
		}
		polled = s.now
	}
}

func schedule(packets []ran, of aql.Type, rung, duration int64) []ran {
	start := rung + 1
	if len(packets) > 0 {
		start = max(start, packets[len(packets)-1].end)
	}
	return append(packets, ran{of, rung, start, start + duration})
}

func TestEstimatesHoldTheTruthOnEitherFirmware(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		s := newScript(t, record.ProcessInfo{})
		var packets []ran
		now := s.now + tick
		for range rapid.IntRange(1, 30).Draw(r, "packets") {
			now += rapid.SampledFrom([]int64{tick, tick, 30 * tick, 500 * tick}).Draw(r, "pause")
			if rapid.IntRange(0, 3).Draw(r, "type") == 0 {
				packets = schedule(packets, aql.BarrierAnd, now, 0)
			} else {
				packets = schedule(packets, aql.Kernel, now, rapid.Int64Range(1, 3e6).Draw(r, "duration"))
			}
		}
		packets = schedule(packets, aql.BarrierAnd, now+tick, 0)
		s.runOnModel(packets, rapid.Bool().Draw(r, "at start"), rapid.Int64Range(5e4, 2e6).Draw(r, "interval"))

		all := s.decoded()
		if n := len(all.of(event.KindKernel)) + len(all.of(event.KindBarrier)); n != len(packets) {
			r.Fatalf("%d events for %d packets", n, len(packets))
		}
		for _, e := range all.of(event.KindKernel) {
			truth, span := packets[e.Packet.Index], e.Span
			off := max(span.Start-truth.start, truth.start-span.Start, span.End()-truth.end, truth.end-span.End())
			holds := span.Timing == event.Observed && off <= span.Error ||
				span.Timing == event.Bound && span.Start <= truth.start && truth.end <= span.End()
			if !holds {
				r.Fatalf("packet %d ran %+v, and has %+v", e.Packet.Index, truth, span)
			}
		}
	})
}

func TestEstimatesFollowTheFirmware(t *testing.T) {
	const interval = 100_000
	for _, atStart := range []bool{false, true} {
		s := newScript(t, record.ProcessInfo{})
		var packets []ran
		for step := range int64(3) {
			now := s.now + (step+1)*1e8
			for i, duration := range []int64{2e6, 9e6, 4e6} {
				packets = schedule(packets, aql.Kernel, now+int64(i)*tick, duration)
			}
			packets = schedule(packets, aql.BarrierAnd, now+3*tick, 0)
		}
		s.runOnModel(packets, atStart, interval)
		// The first step is what tells the firmware.
		for _, e := range s.decoded().of(event.KindKernel)[3:] {
			truth := packets[e.Packet.Index]
			if time.Duration(e.Span.Start-truth.start).Abs() > interval || time.Duration(e.Span.End()-truth.end).Abs() > interval {
				t.Errorf("at start %v: packet %d ran %+v, and has %+v", atStart, e.Packet.Index, truth, e.Span)
			}
		}
	}
}

func TestPacketCountsOnceAndBelongsToTheThreadThatRangForIt(t *testing.T) {
	s, kernel := newScript(t, record.ProcessInfo{}), aqlPacket(aql.Kernel, 0)
	s.thread = 2
	for index := range uint64(3) {
		s.doorbell(2, index, 0, kernel)
	}
	s.thread = 1
	s.doorbell(1, 1, 0, kernel)
	s.doorbell(1, 2, 0, kernel)
	var threads []int
	for _, e := range s.decoded().of(event.KindKernel) {
		if threads = append(threads, e.TID); e.Grid != [3]uint32{2, 1, 1} {
			t.Errorf("65 work-items make the grid %v", e.Grid)
		}
	}
	if want := []int{0, 1, 2}; !slices.Equal(threads, want) {
		t.Errorf("threads %v, want %v", threads, want)
	}
}

func TestPacketsThatRanUnseenAreCountedOnce(t *testing.T) {
	for name, c := range map[string]struct {
		next     uint64
		ringFull bool
	}{"a few": {5, false}, "more than are held": {1 << 20, false}, "in a full ring": {5, true}} {
		s, kernel := newScript(t, record.ProcessInfo{}), aqlPacket(aql.Kernel, 0)
		s.doorbell(0, 0, 0, kernel)
		if s.polled(s.now, 0, c.next, 1); c.ringFull {
			s.lose(c.next - 1)
		}
		s.doorbell(c.next, c.next, c.next, kernel)
		s.wait(2 * time.Second)
		all, lost := s.decoded(), uint64(0)
		for _, e := range all.of(event.KindLost) {
			lost += e.Count.Value
		}
		if kept := len(all.of(event.KindKernel)); kept != 2 || lost != c.next-1 {
			t.Errorf("%s: kept %d and lost %d of %d", name, kept, lost, c.next+1)
		}
	}
}

func TestSignalGivesTimesOnlyToTheWorkThatWroteThem(t *testing.T) {
	const nanosecondsPerTick = 10
	for name, c := range map[string]struct {
		play func(s *script, done func(record.Fields))
		want []event.Timing
	}{
		"its own": {func(_ *script, done func(record.Fields)) { done(record.Fields{}) }, []event.Timing{event.Device}},
		"shared by two": {func(s *script, done func(record.Fields)) {
			s.doorbell(1, 1, 0, aqlPacket(aql.Kernel, someSignal))
			done(record.Fields{})
		}, []event.Timing{event.Observed, event.Observed}},
		"read before this use": {func(s *script, done func(record.Fields)) {
			done(record.Fields{record.SignalReadAfter: uint64(s.now - 1)})
		}, []event.Timing{event.Untimed}},
		"after a loss": {func(s *script, done func(record.Fields)) {
			s.lose(1)
			done(record.Fields{})
		}, []event.Timing{event.Untimed}},
	} {
		s := newScript(t, record.ProcessInfo{})
		s.write(record.DefinePlace, 0, record.Fields{record.PlaceHandle: someQueue, record.PlaceQueueID: 1, record.PlaceGPU: 0x300}, "")
		s.write(record.DefineGPU, 0, record.Fields{
			record.GPUAddress: 0x300, record.GPUEarlierTicks: 1, record.GPUEarlierTime: nanosecondsPerTick,
			record.GPUTicks: 1000, record.GPUTime: 1000 * nanosecondsPerTick,
		}, "")
		s.doorbell(0, 0, 0, aqlPacket(aql.Kernel, someSignal))
		start := uint64(s.now) / nanosecondsPerTick
		c.play(s, func(fields record.Fields) {
			fields[record.SignalHandle], fields[record.SignalValue] = someSignal, 0
			fields[record.SignalStart], fields[record.SignalEnd] = start, start+7
			s.hit(record.SignalState, fields)
		})
		var got []event.Timing
		for _, e := range s.decoded().of(event.KindKernel) {
			if got = append(got, e.Span.Timing); e.Span.Timing == event.Device && (e.Span.Start != e.Time || e.Span.Duration != 7*nanosecondsPerTick) {
				t.Errorf("%s: launched at %d, and has %+v", name, e.Time, e.Span)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: timings %v, want %v", name, got, c.want)
		}
	}
}

func TestKernelThatHoldsUpItsQueueIsUnfinished(t *testing.T) {
	for name, read := range map[string]uint64{"index moves at the end": 1, "index moves at the start": 2} {
		s := newScript(t, record.ProcessInfo{})
		for index, of := range []aql.Type{aql.Kernel, aql.Kernel, aql.BarrierAnd} {
			s.doorbell(uint64(index), uint64(index), 0, aqlPacket(of, 0))
		}
		s.polled(s.now, 0, read, 3)
		s.wait(20 * time.Second)
		s.wait(time.Second)
		kernels := s.decoded().of(event.KindKernel)
		if kernels[0].Unfinished || !kernels[1].Unfinished || kernels[1].Span.Duration < int64(21*time.Second) {
			t.Errorf("%s: %+v", name, kernels)
		}
	}
}

func TestPollerNarrowsWhatADoorbellShowedFirst(t *testing.T) {
	s, kernel := newScript(t, record.ProcessInfo{}), aqlPacket(aql.Kernel, 0)
	s.doorbell(0, 0, 0, kernel)
	s.now += int64(10 * time.Millisecond)
	stillRunning := s.now
	s.doorbell(1, 1, 1, kernel)
	s.polled(stillRunning, 0, 1, 1)
	if end := s.decoded().ends()[0]; end < stillRunning || end > stillRunning+tick {
		t.Errorf("a kernel that ended just after %d ends at %d", stillRunning, end)
	}
}
