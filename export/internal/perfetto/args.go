package perfetto

import (
	"math"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gtrace/gtrace/internal/event"
)

// A keySet is a set of fields.
type keySet [event.NumKeys]bool

var (
	// shownByRemark are the fields that any slice shows without an argument.
	shownByRemark = keySet{event.KeyKind: true, event.KeyTime: true, event.KeyName: true}
	// shownByTrack adds those that follow from its track. They would double the size of a trace.
	shownByTrack = keySet{
		event.KeyKind: true, event.KeyTime: true, event.KeyName: true,
		event.KeyHost: true, event.KeyPID: true, event.KeyThread: true, event.KeyWorldRank: true,
	}
)

// args encodes the arguments of a slice. It is an event.Visitor.
type args struct {
	encoded message
	strings *interner
	omit    *keySet
	scratch []byte
}

// reset starts an empty list.
func (a *args) reset() {
	a.encoded, a.omit = a.encoded[:0], &shownByRemark
}

// set makes the list hold the fields of e.
func (a *args) set(e *event.Event, omit *keySet) {
	a.encoded, a.omit = a.encoded[:0], omit
	// The stack comes last, below the edge of the UI's panel.
	if len(e.Stack) > 0 {
		if line := a.strings.stack(e.Stack).line; line != 0 {
			a.extra("line", annotationStringIID, line)
		}
	}
	event.Visit(e, a)
}

func (a *args) open(k event.Key) (message, int) {
	m, start := a.encoded.open(eventAnnotation)
	return m.uint(annotationNameIID, a.strings.key(k)), start
}

func (a *args) number(k event.Key, field protowire.Number, v uint64) {
	if a.omit[k] {
		return
	}
	m, start := a.open(k)
	a.encoded = m.uint(field, v).close(start)
}

// inline adds text that is too varied to be worth interning. It must be valid.
func (a *args) inline(k event.Key, text []byte) {
	m, start := a.open(k)
	a.encoded = m.bytes(annotationString, text).close(start)
}

func (a *args) Int(k event.Key, v int64) { a.number(k, annotationInt, uint64(v)) }

func (a *args) Uint(k event.Key, v uint64) { a.number(k, annotationUint, v) }

func (a *args) Bool(k event.Key, _ bool) { a.number(k, annotationBool, 1) }

func (a *args) Float(k event.Key, v float64) {
	m, start := a.open(k)
	a.encoded = m.fixed(annotationDouble, math.Float64bits(v)).close(start)
}

func (a *args) Hex(k event.Key, v uint64) {
	a.scratch = k.AppendHex(a.scratch[:0], v)
	a.inline(k, a.scratch)
}

func (a *args) String(k event.Key, v string) {
	if !a.omit[k] {
		a.number(k, annotationStringIID, a.strings.field(k, v))
	}
}

func (a *args) Dims(k event.Key, v [3]uint32) {
	text := a.scratch[:0]
	for _, n := range v {
		if n < 10 {
			text = append(text, '0'+byte(n), 'x')
		} else {
			text = append(strconv.AppendUint(text, uint64(n), 10), 'x')
		}
	}
	a.scratch = text
	a.inline(k, text[:len(text)-1])
}

func (a *args) Strings(k event.Key, v []string) {
	a.number(k, annotationStringIID, a.strings.stack(v).id)
}

// extra adds an argument that is no field of an event.
func (a *args) extra(name string, field protowire.Number, v uint64) {
	m, start := a.encoded.open(eventAnnotation)
	a.encoded = m.uint(annotationNameIID, a.strings.extraKey(name)).uint(field, v).close(start)
}
