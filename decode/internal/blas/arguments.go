package blas

import (
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

func fromArguments(h job.Hit) *event.GEMM {
	return &event.GEMM{
		Shape: shape(h), DataType: typeName(h.Optional(record.GEMMType)), Trans: transposes(h),
		Leading: three(h, record.GEMMLeadingA, h.OrZero(record.GEMMIntSize)), Strides: three(h, record.GEMMStrideA, 8),
		Algorithm: signed(h, record.GEMMAlgorithm, 4),
	}
}

// shape is absent if a dimension is negative, which the library rejects.
func shape(h job.Hit) event.Optional[event.Shape] {
	var sizes [4]uint64
	for i, f := range [...]record.Field{record.GEMMBatch, record.GEMMM, record.GEMMN, record.GEMMK} {
		size := signed(h, f, h.OrZero(record.GEMMIntSize))
		if !size.OK || size.Value < 0 {
			return event.Optional[event.Shape]{}
		}
		sizes[i] = uint64(size.Value)
	}
	return event.Some(event.Shape{Batch: sizes[0], M: sizes[1], N: sizes[2], K: sizes[3]})
}

func transposes(h job.Hit) string {
	a, hasA := h.Get(record.GEMMTransA)
	b, hasB := h.Get(record.GEMMTransB)
	if !hasA || !hasB {
		return ""
	}
	return transName(a, b)
}

func signed(h job.Hit, f record.Field, size uint64) event.Optional[int64] {
	value, ok := h.Get(f)
	if size == 4 {
		return event.Optional[int64]{Value: int64(int32(value)), OK: ok}
	}
	return event.Optional[int64]{Value: int64(value), OK: ok}
}

// three returns a field for each of the three matrices.
func three(h job.Hit, first record.Field, size uint64) event.Optional[[3]int64] {
	var values [3]int64
	for i := range record.Field(3) {
		value := signed(h, first+i, size)
		if !value.OK {
			return event.Optional[[3]int64]{}
		}
		values[i] = value.Value
	}
	return event.Some(values)
}
