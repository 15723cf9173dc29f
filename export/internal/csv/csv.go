// Package csv writes events as RFC 4180 rows, with a column for every field.
package csv

import (
	"bufio"
	"io"
	"strconv"
	"strings"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

const frameSeparator = " <- "

// A Writer writes a header and then one row an event. It is not safe for concurrent use.
type Writer struct {
	out *bufio.Writer
	row row
}

// New returns a Writer that writes to w.
func New(w io.Writer) *Writer {
	var all []event.Key
	for k := range event.NumKeys {
		all = append(all, k)
	}
	return newWriter(w, all)
}

// NewForCounters is New with only the columns of counters, notes and losses. It takes no event with another field.
func NewForCounters(w io.Writer) *Writer {
	return newWriter(w, []event.Key{
		event.KeyKind, event.KeyName, event.KeyTime, event.KeyHost, event.KeyPID, event.KeyGPU, event.KeyVGPU,
		event.KeyHostDuration, event.KeyValue, event.KeyUnit, event.KeyMessage, event.KeyCure,
	})
}

func newWriter(w io.Writer, keys []event.Key) *Writer {
	header := row{last: len(keys) - 1}
	for i, k := range keys {
		header.places[k] = i
		header.String(k, k.String())
	}
	out := bufio.NewWriterSize(w, 64<<10)
	_, _ = out.Write(header.finish()) // out repeats an error at its next use.
	return &Writer{out: out, row: header}
}

// Write buffers the row for e.
func (w *Writer) Write(e *event.Event) error {
	w.row.text, w.row.column = w.row.text[:0], 0
	event.Visit(e, &w.row)
	_, err := w.out.Write(w.row.finish())
	return err
}

// Flush writes out the buffered rows.
func (w *Writer) Flush() error { return w.out.Flush() }

// Close flushes, and leaves the underlying writer open.
func (w *Writer) Close() error { return w.Flush() }

// row builds one line from fields that arrive in the order of their keys.
type row struct {
	text []byte
	// places has the column of each key.
	places       [event.NumKeys]int
	column, last int
}

// cell returns the text up to the start of k's cell.
func (r *row) cell(k event.Key) []byte { return r.upTo(r.places[k]) }

func (r *row) upTo(column int) []byte {
	b := r.text
	for range column - r.column {
		b = append(b, ',')
	}
	r.column = column
	return b
}

func (r *row) finish() []byte {
	r.text = append(r.upTo(r.last), "\r\n"...)
	return r.text
}

func (r *row) Int(k event.Key, v int64)   { r.text = strconv.AppendInt(r.cell(k), v, 10) }
func (r *row) Uint(k event.Key, v uint64) { r.text = strconv.AppendUint(r.cell(k), v, 10) }
func (r *row) Bool(k event.Key, v bool)   { r.text = strconv.AppendBool(r.cell(k), v) }
func (r *row) Hex(k event.Key, v uint64)  { r.text = k.AppendHex(r.cell(k), v) }

func (r *row) Float(k event.Key, v float64) {
	r.text = text.AppendFloat(r.cell(k), v)
}

func (r *row) Dims(k event.Key, v [3]uint32) {
	b := r.cell(k)
	for i, n := range v {
		if i > 0 {
			b = append(b, 'x')
		}
		b = strconv.AppendUint(b, uint64(n), 10)
	}
	r.text = b
}

func (r *row) String(k event.Key, v string) {
	v = text.Valid(v)
	if needsQuotes(v) {
		r.text = append(appendDoublingQuotes(appendGuard(append(r.cell(k), '"'), v), v), '"')
		return
	}
	r.text = append(appendGuard(r.cell(k), v), v...)
}

func (r *row) Strings(k event.Key, v []string) {
	b := append(r.cell(k), '"')
	for i, s := range v {
		if i == 0 {
			b = appendGuard(b, s)
		} else {
			b = append(b, frameSeparator...)
		}
		b = appendDoublingQuotes(b, text.Valid(s))
	}
	b = append(b, '"')
	r.text = b
}

// needsQuotes counts a semicolon, which spreadsheets in many locales take for a separator.
func needsQuotes(s string) bool {
	for i := range len(s) {
		if b := s[i]; b == ',' || b == '"' || b == ';' {
			return true
		}
	}
	return false
}

// appendGuard appends an apostrophe if a spreadsheet would run s as a formula. A string that starts
// with an apostrophe gets one too, so that a reader can always drop the first.
func appendGuard(dst []byte, s string) []byte {
	for i := range len(s) {
		switch s[i] {
		case ' ':
		case '=', '+', '-', '@', '\'':
			return append(dst, '\'')
		default:
			return dst
		}
	}
	return dst
}

func appendDoublingQuotes(dst []byte, s string) []byte {
	for {
		before, after, found := strings.Cut(s, `"`)
		dst = append(dst, before...)
		if !found {
			return dst
		}
		dst, s = append(dst, `""`...), after
	}
}
