package summary

import (
	"cmp"
	"slices"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/page"
	"github.com/gtrace/gtrace/internal/text"
)

const (
	maxProducts     = 1 << 12
	maxProductRows  = 5
	maxProductLines = 16
)

type productTotals struct {
	work workTotals
	// timedOperations and timed are the operations and the time of the calls whose rate is known.
	operations, timedOperations float64
	timed                       int64
	// lines counts the calls by the user's line.
	lines table[string, uint64]
}

// A productReport is one shape of matrix product or attention. Its time is also that of its kernels.
type productReport struct {
	Kind string `json:"kind,omitempty"`
	Name string `json:"name"`

	Batch       uint64 `json:"batch,omitzero"`
	M           uint64 `json:"m,omitzero"`
	N           uint64 `json:"n,omitzero"`
	K           uint64 `json:"k,omitzero"`
	Groups      int    `json:"groups,omitzero"`
	QueryLength uint64 `json:"query_length,omitzero"`
	KeyLength   uint64 `json:"key_length,omitzero"`
	Heads       uint64 `json:"heads,omitzero"`
	HeadSize    uint64 `json:"head_size,omitzero"`
	Backward    bool   `json:"backward,omitzero"`
	Variable    bool   `json:"variable_lengths,omitzero"`
	DataType    string `json:"dtype,omitempty"`
	Trans       string `json:"trans,omitempty"`

	workTotals
	Operations float64 `json:"flops,omitzero"`
	TFLOPS     float64 `json:"tflops,omitzero"`
	// Frame is the user's line that made the most calls.
	Frame      string `json:"frame,omitempty"`
	FrameCalls uint64 `json:"frame_calls,omitzero"`
}

func (s *Summary) addProduct(e *event.Event) {
	t, operations := s.products.row(text.ProductOf(e)), e.FLOPs().Value
	t.work.add(e)
	if frame := text.UserFrame(e.Stack); text.ParseFrame(frame).Python {
		if t.lines.rows == nil {
			t.lines = newTable[string, uint64](maxProductLines, otherName)
		}
		*t.lines.row(frame)++
	}
	t.operations += operations
	if e.TFLOPS().OK {
		t.timed += e.Span.Duration
		t.timedOperations += operations
	}
}

func (r *report) addProducts(s *Summary) {
	for p, t := range s.products.all {
		shape, a := p.Shape.Value, p.Attention.Value
		row := productReport{
			Kind: p.Kind.String(), Name: p.String(), DataType: text.Valid(p.DataType), Trans: text.Valid(p.Trans),
			Batch: cmp.Or(shape.Batch, a.Batch), M: shape.M, N: shape.N, K: shape.K, Groups: p.Groups,
			QueryLength: a.QueryLength, KeyLength: a.KeyLength, Heads: a.Heads, HeadSize: a.HeadSize, Backward: a.Backward, Variable: a.VariableLengths,
			workTotals: t.work, Operations: t.operations,
		}
		for frame, calls := range t.lines.all {
			if frame != otherName && *calls > row.FrameCalls {
				row.Frame, row.FrameCalls = text.Valid(frame), *calls
			}
		}
		if p.Kind == 0 {
			row.Name = otherName
		} else if t.timed > 0 {
			row.TFLOPS = t.timedOperations / float64(t.timed) / 1e3
		}
		r.Products = append(r.Products, row)
	}
	slices.SortStableFunc(r.Products, func(a, b productReport) int {
		return cmp.Or(descending(a.Device.Nanoseconds, b.Device.Nanoseconds), descending(a.Operations, b.Operations), descending(a.Calls, b.Calls))
	})
}

func (v *view) productTable() {
	var all float64
	for _, p := range v.Products {
		all += p.Operations
	}
	products, title := topOf(v, min(v.rows, maxProductRows), "Matrix products", v.Products)
	var rows [][]string
	for _, p := range products {
		var part, rate string
		if p.Operations > 0 {
			part = text.Percent(p.Operations / all)
		}
		if p.TFLOPS > 0 {
			rate = text.Rate(p.TFLOPS)
		}
		rows = append(rows, []string{p.Name, text.Count(p.Calls), part, p.Device.total(""), rate, p.Observed.estimatedTotal(), text.Place(p.Frame)})
	}
	columns := []page.Column{page.Left(title), page.Right("calls"), page.Right("of FLOPs"), page.Right("GPU time"), page.Right("TFLOPS"), page.Right("observed"), page.Left("mostly at")}
	if !v.Fits(columns, rows) {
		// The line is not worth a cut shape.
		columns = columns[:len(columns)-1]
	}
	v.Table(columns, rows)
}
