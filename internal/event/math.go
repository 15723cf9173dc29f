package event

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

// An Attention is one pass of flash attention.
type Attention struct {
	Batch, QueryLength, KeyLength, Heads, HeadSize uint64
	DataType                                       string
	Backward                                       bool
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

// TFLOPS is known only for a span from the GPU's own clock.
func (e *Event) TFLOPS() Optional[float64] {
	operations := e.FLOPs()
	if !operations.OK || e.Span.Timing != Device || e.Span.Duration <= 0 {
		return Optional[float64]{}
	}
	return Some(operations.Value / float64(e.Span.Duration) / 1e3)
}

// LaunchDelay is how long after the host's call the GPU began. A bound does not tell.
func (e *Event) LaunchDelay() Optional[int64] {
	switch e.Kind {
	case KindKernel, KindCollective, KindCopy, KindGraph, KindBarrier, KindGEMM, KindAttention:
		if e.Span.Timing >= Observed {
			return Some(max(e.Span.Start-e.Time, 0))
		}
	}
	return Optional[int64]{}
}

// DataLoader is the Name of the range in which a thread waits for PyTorch's DataLoader.
const DataLoader = "DataLoader"
