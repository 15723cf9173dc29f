package xputimer

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/text"
)

// defaultAlgorithm is cuBLAS's number for its own choice. The reader shows an absent one as 0.
const defaultAlgorithm = -1

func (w *Writer) addProduct(e *event.Event) {
	if !w.admits(e) {
		return
	}
	t := trace{kind: typeCompute, name: jobName(e)}
	switch g, a := e.GEMM, e.Attention; {
	case a != nil:
		t = attention(e, w.details[:0])
	case g != nil && g.Shape.OK:
		t = matmul(e, w.details[:0])
	case g != nil && len(g.Groups) > 0:
		t = grouped(e, w.details[:0])
	}
	// The reader would work out TFLOPS from an estimate.
	if e.GEMM != nil && e.Span.Timing != event.Device {
		t.field = 0
	}
	if t.field == 0 {
		t.details = nil
	} else {
		w.details = t.details
	}
	w.addTrace(e, t)
}

func matmul(e *event.Event, m message) trace {
	g, s := e.GEMM, e.GEMM.Shape.Value
	api, stem := matmulAPIOf(e.Name, s.Batch)
	t := trace{kind: typeCompute, name: fmt.Sprintf("%s%s_bmnk_%d_%d_%d_%d_", prefix, stem, s.Batch, s.M, s.N, s.K)}
	if max(s.Batch, s.M, s.N, s.K) > math.MaxUint32 {
		return t
	}
	algorithm := int64(defaultAlgorithm)
	if a := g.Algorithm; a.OK && a.Value == int64(int32(a.Value)) {
		algorithm = a.Value
	}
	m = m.packed(shapes, s.Batch, s.M, s.N, s.K).string(matmulDataType, dataType(g.DataType)).string(matmulTrans, text.Valid(g.Trans))
	m = m.triple(matmulLeading, g.Leading).triple(matmulStrides, g.Strides)
	t.field, t.details = traceMatmul, m.uint(matmulAlgorithm, uint64(algorithm)).string(matmulAPI, api)
	return t
}

// triple leaves out negative values, on which the reader fails although the field is signed.
func (m message) triple(field protowire.Number, v event.Optional[[3]int64]) message {
	if !v.OK || slices.Min(v.Value[:]) < 0 {
		return m
	}
	return m.packed(field, uint64(v.Value[0]), uint64(v.Value[1]), uint64(v.Value[2]))
}

// matmulAPIOf returns the nearest of the few functions that the reader knows, and the stem of
// xpu_timer's names for it.
func matmulAPIOf(function string, batch uint64) (api, stem string) {
	lower := strings.ToLower(function)
	single := strings.Contains(function, "Sgemm") || strings.Contains(function, "_sgemm")
	batched := batch != 1 || strings.Contains(lower, "batched")
	switch {
	case strings.Contains(lower, "blaslt"):
		return "cublasLtMatmul", "bmm_bias"
	case batched && single:
		return "cublasSgemmStridedBatched", "bmm"
	case batched:
		return "cublasGemmStridedBatchedEx", "bmm_bias"
	case single:
		return "cublasSgemm", "mm"
	default:
		return "cublasGemmEx", "mm"
	}
}

func grouped(e *event.Event, m message) trace {
	g := e.GEMM
	t := trace{kind: typeCompute, name: fmt.Sprintf("%sgrouped_mm_groups_%d_", prefix, len(g.Groups))}
	for _, s := range g.Groups {
		if max(s.Batch, s.M, s.N, s.K) > math.MaxUint32 {
			return t
		}
		m = m.nested(groupedShapes, message(nil).packed(shapes, s.Batch, s.M, s.N, s.K))
	}
	m = m.string(groupedDataType, dataType(g.DataType)).string(groupedAPI, text.Valid(e.Name))
	// The field is named tflops, but the reader divides it by the duration.
	t.field, t.details = traceGrouped, m.double(groupedOperations, e.FLOPs().Value)
	return t
}

func attention(e *event.Event, m message) trace {
	a, pass := e.Attention, "fwd"
	if a.Backward {
		pass = "bwd"
	}
	width := a.Heads * a.HeadSize
	t := trace{kind: typeCompute, name: fmt.Sprintf("%sflash_%s_bssh_%d_%d_%d_%d_", prefix, pass, a.Batch, a.QueryLength, a.KeyLength, width)}
	if max(a.Batch, a.QueryLength, a.KeyLength, width) <= math.MaxUint32 {
		t.field, t.details = traceAttention, m.packed(shapes, a.Batch, a.QueryLength, a.KeyLength, width)
	}
	return t
}
