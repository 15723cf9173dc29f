package blas

import (
	"github.com/gtrace/gtrace/decode/internal/job"
	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

// fromDescriptors gives all that a Matmul's descriptors say, or nothing. They are private to the
// library, so it takes them only if they describe a product that can be made.
func (d *Decoder) fromDescriptors(h job.Hit) *event.GEMM {
	both, ok := h.Get(record.MatmulTrans)
	if !ok {
		return &event.GEMM{}
	}
	g := &event.GEMM{
		Trans: transName(uint64(uint32(both)), both>>32), DataType: typeName(h.Optional(record.MatmulType)),
		Leading: three(h, record.MatmulLeadingA, 8), Algorithm: signed(h, record.MatmulAlgorithm, 4),
	}
	if g.Trans != "" && g.Leading.OK {
		g.Shape = agreedShape(h, g.Trans, g.Leading.Value)
	}
	if !g.Shape.OK {
		d.process.Note(record.NoteInfo{
			Code: "matmul_descriptors",
			Message: "some matrix products have no shape: their descriptors do not agree with each other, " +
				"or leave the shapes in the GPU's memory",
		})
		return &event.GEMM{}
	}
	if g.Shape.Value.Batch > 1 {
		g.Strides = three(h, record.MatmulStrideA, 8)
	}
	return g
}

func agreedShape(h job.Hit, trans string, leading [3]int64) event.Optional[event.Shape] {
	// Each matrix, as it is after its operation.
	sides := func(rows, columns record.Field, operation byte) (uint64, uint64) {
		if operation != 'N' {
			rows, columns = columns, rows
		}
		return h.OrZero(rows), h.OrZero(columns)
	}
	m, k := sides(record.MatmulRowsA, record.MatmulColumnsA, trans[0])
	kOfB, n := sides(record.MatmulRowsB, record.MatmulColumnsB, trans[1])
	batch := h.Int(record.MatmulBatch).Value
	agreed := k == kOfB && m == h.OrZero(record.MatmulRowsD) && batch > 0
	// Which side a leading dimension must span depends on the matrix's order.
	for i, shorter := range [...]uint64{min(m, k), min(k, n), min(m, n)} {
		agreed = agreed && leading[i] > 0 && uint64(leading[i]) >= shorter
	}
	return event.Optional[event.Shape]{Value: event.Shape{Batch: uint64(batch), M: m, N: n, K: k}, OK: agreed}
}
