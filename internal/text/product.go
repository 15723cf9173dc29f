package text

import (
	"fmt"
	"strconv"

	"github.com/gtrace/gtrace/internal/event"
)

// A Product is what tells one matrix product or attention from another. It can be a map's key.
type Product struct {
	Kind event.Kind
	// Shape is absent for a grouped product, which has a number of Groups.
	Shape           event.Optional[event.Shape]
	Groups          int
	DataType, Trans string
	Attention       event.Optional[event.Attention]
}

// ProductOf returns the Product of a gemm or an attention.
func ProductOf(e *event.Event) Product {
	p := Product{Kind: e.Kind}
	if g := e.GEMM; g != nil {
		p.Shape, p.Groups, p.DataType, p.Trans = g.Shape, len(g.Groups), g.DataType, g.Trans
	} else if a := e.Attention; a != nil {
		p.Attention, p.DataType = event.Some(*a), a.DataType
	}
	return p
}

// String returns a name such as "gemm m=4096 n=1024 k=512 bfloat16 NT".
func (p Product) String() string {
	s := p.Kind.String()
	switch shape, a := p.Shape.Value, p.Attention.Value; {
	case p.Shape.OK:
		if shape.Batch != 1 {
			s += fmt.Sprintf(" b=%d", shape.Batch)
		}
		s += fmt.Sprintf(" m=%d n=%d k=%d", shape.M, shape.N, shape.K)
	case p.Groups > 0:
		s += " of " + Plural(uint64(p.Groups), "group")
	case p.Attention.OK:
		if a.Backward {
			s += " backward"
		}
		is := "="
		if a.VariableLengths {
			is = "≤"
		}
		s += fmt.Sprintf(" b=%d q%s%d kv%s%d heads=%dx%d", a.Batch, is, a.QueryLength, is, a.KeyLength, a.Heads, a.HeadSize)
	default:
		s += " of unknown shape"
	}
	for _, word := range [...]string{p.DataType, p.Trans} {
		if word != "" {
			s += " " + Valid(word)
		}
	}
	return s
}

// Rate returns a number of TFLOPS with three digits, however small or absurd it is.
func Rate(tflops float64) string {
	if tflops < 0.1 || tflops >= 1e6 {
		return strconv.FormatFloat(tflops, 'g', 3, 64)
	}
	return threeDigits(tflops)
}
