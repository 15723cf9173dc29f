package event

import (
	"fmt"
	"strings"
)

// A GEMM is a matrix product, as the caller gave it to the library: column-major unless it said otherwise.
type GEMM struct {
	// Shape is absent for a grouped product, which has Groups in its place.
	Shape  Optional[Shape]
	Groups []Shape
	// DataType is that of A, and Trans has N, T or C for A and for B.
	DataType, Trans string
	// Leading and Strides are those of A, B and C, in elements.
	Leading, Strides Optional[[3]int64]
	// Algorithm is the library's own number.
	Algorithm Optional[int64]
}

// A Shape is a batch of products of an m x k and a k x n matrix.
type Shape struct{ Batch, M, N, K uint64 }

// String returns BATCHxMxNxK.
func (s Shape) String() string { return fmt.Sprintf("%dx%dx%dx%d", s.Batch, s.M, s.N, s.K) }

// An Attention is one pass of flash attention.
type Attention struct {
	Batch, QueryLength, KeyLength, Heads, HeadSize uint64
	DataType                                       string
	Backward                                       bool
	// VariableLengths says that each sequence has its own lengths, and those above are upper limits.
	VariableLengths bool
}

// A Collection is what one run of Python's garbage collector did.
type Collection struct {
	Generation               Optional[int]
	Collected, Uncollectable Optional[uint64]
}

// FLOPs returns the operations of a product or an attention, counted as xpu_timer counts them.
func (e *Event) FLOPs() Optional[float64] {
	ofShape := func(s Shape) float64 { return 2 * float64(s.Batch) * float64(s.M) * float64(s.N) * float64(s.K) }
	var total float64
	switch g, a := e.GEMM, e.Attention; {
	case g != nil && g.Shape.OK:
		total = ofShape(g.Shape.Value)
	case g != nil && len(g.Groups) > 0:
		for _, s := range g.Groups {
			total += ofShape(s)
		}
	case a != nil:
		if total = 2 * ofShape(Shape{a.Batch * a.Heads, a.QueryLength, a.KeyLength, a.HeadSize}); a.Backward {
			total *= 2
		}
	default:
		return Optional[float64]{}
	}
	return Some(total)
}

// TFLOPS is known only for a span from the GPU's own clock, and for work that was done in full.
func (e *Event) TFLOPS() Optional[float64] {
	operations := e.FLOPs()
	if !operations.OK || e.Span.Timing != Device || e.Span.Duration <= 0 || e.Status.OK || e.Attention != nil && e.Attention.VariableLengths {
		return Optional[float64]{}
	}
	return Some(operations.Value / float64(e.Span.Duration) / 1e3)
}

// LaunchDelay is how long after the host's call the GPU began. A bound does not tell.
func (e *Event) LaunchDelay() Optional[int64] {
	switch e.Kind {
	case KindKernel, KindCollective, KindCopy, KindMemset, KindGraph, KindBarrier, KindGEMM, KindAttention:
		// Work whose call no probe saw has its start for a Time.
		if e.Span.Timing >= Observed && (e.TID != 0 || e.Time != e.Span.Start) {
			return Some(max(e.Span.Start-e.Time, 0))
		}
	}
	return Optional[int64]{}
}

// DataLoader is the Name of the range in which a thread waits for PyTorch's DataLoader.
const DataLoader = "DataLoader"

func (f fields) math(e *Event) {
	switch {
	case e.GEMM != nil:
		f.gemm(e.GEMM)
	case e.Attention != nil:
		f.attention(e.Attention)
	default:
		return
	}
	if rate := e.TFLOPS(); rate.OK {
		f.Float(KeyTFLOPS, rate.Value)
	}
}

func (f fields) gemm(g *GEMM) {
	f.text(KeyDataType, g.DataType)
	if s := g.Shape.Value; g.Shape.OK {
		f.Uint(KeyBatchSize, s.Batch)
		f.Uint(KeyM, s.M)
		f.Uint(KeyN, s.N)
		f.Uint(KeyK, s.K)
	}
	var groups []string
	for _, s := range g.Groups {
		groups = append(groups, s.String())
	}
	f.text(KeyGroups, strings.Join(groups, " "))
	f.text(KeyTrans, g.Trans)
	f.forEachMatrix(KeyLeadingA, g.Leading)
	f.forEachMatrix(KeyStrideA, g.Strides)
	f.optionalInt64(KeyAlgorithm, g.Algorithm)
}

func (f fields) forEachMatrix(first Key, values Optional[[3]int64]) {
	if values.OK {
		for i, v := range values.Value {
			f.Int(first+Key(i), v)
		}
	}
}

func (f fields) attention(a *Attention) {
	f.text(KeyDataType, a.DataType)
	f.Uint(KeyBatchSize, a.Batch)
	f.Uint(KeyQueryLength, a.QueryLength)
	f.Uint(KeyKeyLength, a.KeyLength)
	f.Uint(KeyHeads, a.Heads)
	f.Uint(KeyHeadSize, a.HeadSize)
	f.flag(KeyBackward, a.Backward)
	f.flag(KeyVariableLengths, a.VariableLengths)
}
