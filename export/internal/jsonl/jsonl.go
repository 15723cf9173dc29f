// Package jsonl writes events as JSON Lines.
package jsonl

import (
	"bufio"
	"io"
	"strconv"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

// A Writer writes one object a line. It is not safe for concurrent use.
type Writer struct {
	out    *bufio.Writer
	object object
}

// New returns a Writer that writes to w.
func New(w io.Writer) *Writer {
	return &Writer{out: bufio.NewWriterSize(w, 64<<10)}
}

// Write buffers the line for e.
func (w *Writer) Write(e *event.Event) error {
	w.object.text = append(w.object.text[:0], '{')
	event.Visit(e, &w.object)
	w.object.text = append(w.object.text, "}\n"...)
	_, err := w.out.Write(w.object.text)
	return err
}

// Flush writes out the buffered lines.
func (w *Writer) Flush() error { return w.out.Flush() }

// Close flushes, and leaves the underlying writer open.
func (w *Writer) Close() error { return w.Flush() }

// object builds the members of one JSON object.
type object struct{ text []byte }

// member returns the text up to the place of k's value.
func (o *object) member(k event.Key) []byte {
	b := o.text
	if len(b) > len("{") {
		b = append(b, ',')
	}
	b = append(b, '"')
	b = append(b, k.String()...)
	return append(b, '"', ':')
}

func (o *object) Int(k event.Key, v int64)     { o.text = strconv.AppendInt(o.member(k), v, 10) }
func (o *object) Uint(k event.Key, v uint64)   { o.text = strconv.AppendUint(o.member(k), v, 10) }
func (o *object) Bool(k event.Key, v bool)     { o.text = strconv.AppendBool(o.member(k), v) }
func (o *object) String(k event.Key, v string) { o.text = AppendString(o.member(k), v) }

func (o *object) Float(k event.Key, v float64) {
	o.text = text.AppendFloat(o.member(k), v)
}

func (o *object) Hex(k event.Key, v uint64) {
	o.text = append(k.AppendHex(append(o.member(k), '"'), v), '"')
}

func (o *object) Dims(k event.Key, v [3]uint32) {
	b := append(o.member(k), '[')
	for i, n := range v {
		if i > 0 {
			b = append(b, ',')
		}
		b = strconv.AppendUint(b, uint64(n), 10)
	}
	b = append(b, ']')
	o.text = b
}

func (o *object) Strings(k event.Key, v []string) {
	b := append(o.member(k), '[')
	for i, s := range v {
		if i > 0 {
			b = append(b, ',')
		}
		b = AppendString(b, s)
	}
	b = append(b, ']')
	o.text = b
}
