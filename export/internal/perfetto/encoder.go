package perfetto

import (
	"io"
	"math"

	"github.com/gtrace/gtrace/internal/event"
)

const (
	flushSize = 256 << 10
	// sequenceID names the one sequence of packets, to which the interned strings belong.
	sequenceID = 1
)

// An encoder writes packets. It knows Perfetto's format, and nothing of what the tracks mean.
type encoder struct {
	w   io.Writer
	err error
	buf message

	strings  interner
	args     args
	lastUUID uint64
	slices   int
}

// A slice is one thing to draw. Its arguments are those that the encoder holds at the time.
type slice struct {
	start, end int64
	kind       event.Kind
	name       string
	mark       mark
	// label replaces the name where that is made up for the one slice. It must be valid text.
	label []byte
	// Perfetto draws an arrow from each slice with a flow to the next one in time that has the same
	// flow, or has it as its flowEnd.
	flow, flowEnd uint64
}

// A track describes a row or a group of rows.
type track struct {
	uuid, parent uint64
	name         string
	// pid is set for a process or a thread, and tid for a thread.
	pid, tid int32
	// order places a process among the others.
	order   int32
	counter bool
	unit    string
}

func newEncoder(w io.Writer) *encoder {
	enc := &encoder{w: w, buf: make(message, 0, 2*flushSize)}
	enc.args.strings = &enc.strings
	enc.resetStrings()

	// The root track, whose uuid is 0, asks for processes in the order that their tracks give.
	m, packet := enc.openPacket()
	m, root := m.open(packetTrackDescriptor)
	enc.buf = m.uint(trackUUID, 0).uint(trackProcessOrdering, explicitProcessOrder).close(root).close(packet)
	return enc
}

func (enc *encoder) openPacket() (message, int) {
	m, packet := enc.buf.open(tracePacket)
	return m.uint(packetSequenceID, sequenceID), packet
}

// resetStrings empties the interned strings here and in the reader. Encoded arguments become void.
func (enc *encoder) resetStrings() {
	enc.strings = newInterner()
	m, packet := enc.openPacket()
	enc.buf = m.uint(packetSequenceFlags, stateCleared).close(packet)
}

// clocks declares that the trace's clock is Unix time, so that the UI can show the time of day.
func (enc *encoder) clocks(now int64) {
	m, packet := enc.openPacket()
	m, snapshot := m.open(packetClockSnapshot)
	for _, id := range []uint64{clockBoottime, clockRealtime} {
		var clock int
		m, clock = m.open(snapshotClocks)
		m = m.uint(clockID, id).uint(clockTimestamp, uint64(now)).close(clock)
	}
	enc.buf = m.close(snapshot).close(packet)
}

func (enc *encoder) newUUID() uint64 {
	enc.lastUUID++
	return enc.lastUUID
}

func (enc *encoder) describe(t track) {
	m, packet := enc.openPacket()
	m, descriptor := m.open(packetTrackDescriptor)
	m = m.uint(trackUUID, t.uuid)
	if t.parent != 0 {
		m = m.uint(trackParent, t.parent)
	}
	var inner int
	switch {
	case t.tid != 0:
		m, inner = m.open(trackThread)
		m = m.uint(threadPID, uint64(t.pid)).uint(threadTID, uint64(t.tid))
		if t.name != "" {
			m = m.string(threadName, t.name)
		}
		m = m.close(inner)
	case t.pid != 0:
		m, inner = m.uint(trackOrderRank, uint64(t.order)).open(trackProcess)
		m = m.uint(processPID, uint64(t.pid)).string(processName, t.name).close(inner)
	case t.counter:
		m, inner = m.string(trackName, t.name).open(trackCounter)
		if t.unit == "bytes" {
			m = m.uint(counterUnit, unitBytes)
		} else if t.unit != "" {
			m = m.string(counterUnitName, t.unit)
		}
		m = m.close(inner)
	default:
		m = m.string(trackName, t.name)
	}
	enc.buf = m.close(descriptor).close(packet)
}

func (enc *encoder) openEvent(track uint64, ts int64, typ uint64) (m message, packet, body int) {
	m, packet = enc.openPacket()
	m, body = m.uint(packetTimestamp, uint64(ts)).open(packetTrackEvent)
	return m.uint(eventType, typ).uint(eventTrack, track), packet, body
}

// slice writes s to a track on which it fits. A slice of no length is an instant, and fits any.
func (enc *encoder) slice(track uint64, s *slice) {
	typ := uint64(typeInstant)
	if s.end > s.start {
		typ = typeBegin
	}
	m, packet, body := enc.openEvent(track, s.start, typ)
	if s.kind != 0 {
		m = m.uint(eventCategoryIID, enc.strings.category(s.kind))
	}
	if s.label != nil {
		m = m.bytes(eventName, s.label)
	} else {
		m = m.uint(eventNameIID, enc.strings.name(s.name, s.mark))
	}
	if s.flow != 0 {
		m = m.fixed(eventFlow, s.flow)
	}
	if s.flowEnd != 0 {
		m = m.fixed(eventFlowEnd, s.flowEnd)
	}
	m = append(m, enc.args.encoded...).close(body).uint(packetSequenceFlags, stateNeeded)
	if definitions := enc.strings.definitions; len(definitions) > 0 {
		m = m.bytes(packetInternedData, definitions)
		enc.strings.definitions = definitions[:0]
	}
	enc.buf = m.close(packet)

	if typ == typeBegin {
		m, packet, body = enc.openEvent(track, s.end, typeEnd)
		enc.buf = m.close(body).close(packet)
	}
	enc.slices++
	enc.flushIfFull()
}

func (enc *encoder) counter(track uint64, ts int64, value float64) {
	m, packet, body := enc.openEvent(track, ts, typeCounter)
	enc.buf = m.fixed(eventCounterFloat, math.Float64bits(value)).close(body).close(packet)
	enc.flushIfFull()
}

func (enc *encoder) flushIfFull() {
	if len(enc.buf) >= flushSize {
		enc.flush()
	}
}

// flush writes nothing more after an error, which it keeps.
func (enc *encoder) flush() {
	if enc.err == nil {
		_, enc.err = enc.w.Write(enc.buf)
	}
	enc.buf = enc.buf[:0]
}
