package blas

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/elffile"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

// The tables of the libraries that take a product as descriptors. Those are read at the product's own
// call: PyTorch makes new ones for each, and another job may have made its own before the attach.
var (
	// CuBLASLt has the offsets at which the library's own setters store each attribute.
	CuBLASLt = ltLibrary{
		name: "cuBLASLt", prefix: "cublasLt", sonames: []string{"libcublasLt.so.12", "libcublasLt.so.13"},
		transposes: 20, dataType: 0, rows: 8, columns: 16, leading: 24, batch: 32, stride: 40,
	}.table()
	// HipBLASLt has those of rocblaslt's handle.h.
	HipBLASLt = ltLibrary{
		name: "hipBLASLt", prefix: "hipblasLt", sonames: []string{"libhipblaslt.so.0", "libhipblaslt.so.1"},
		transposes: 0, rows: 0, columns: 8, leading: 16, dataType: 24, batch: 28, stride: 32,
	}.table()
)

const matmul signature = "handle operation alpha a adesc b bdesc beta c cdesc d ddesc algorithm workspace size stream"

type ltLibrary struct {
	name, prefix string
	// sonames are the major versions for which the offsets are known.
	sonames []string
	// transposes is the offset of A's and then B's in the operation's descriptor.
	transposes int
	// The offsets in a matrix's descriptor.
	dataType, rows, columns, leading, batch, stride int
}

func (l ltLibrary) table() probe.Table {
	return probe.Table{Name: l.name, Calls: l.calls(l.fields()), AlsoNeeds: []string{l.createLayout()}, Inspect: l.inspect}
}

func (l ltLibrary) createLayout() string { return l.prefix + "MatrixLayoutCreate" }

func (l ltLibrary) inspect(file *elffile.File, functions elffile.Functions) probe.Build {
	// A shim that makes no descriptors is given those of the real library.
	if slices.Contains(l.sonames, file.SOName()) || len(functions[l.createLayout()]) == 0 {
		return probe.Build{Calls: l.calls(l.fields())}
	}
	return probe.Build{Calls: l.calls(probe.Fields{}), Detail: "layout unknown", Notes: []record.NoteInfo{{
		Code:    "matmul_layout_unknown",
		Message: fmt.Sprintf("the descriptors of this %s are not known, so its products have no shapes", l.name),
		Cure:    "use " + strings.Join(l.sonames, " or "),
	}}}
}

func (l ltLibrary) calls(fields probe.Fields) []probe.Call {
	return []probe.Call{call(l.prefix+"Matmul", &probe.Record{Kind: record.Matmul, Fields: fields})}
}

func (l ltLibrary) fields() probe.Fields {
	a, b, d := matmul.arg("adesc"), matmul.arg("bdesc"), matmul.arg("ddesc")
	fields := probe.Fields{
		record.MatmulTrans: matmul.arg("operation").At(l.transposes, 8), record.MatmulAlgorithm: matmul.arg("algorithm").At(0, 4),
		record.MatmulType: a.At(l.dataType, 4), record.MatmulBatch: d.At(l.batch, 4),
		record.MatmulColumnsA: a.At(l.columns, 8), record.MatmulColumnsB: b.At(l.columns, 8),
	}
	for i, matrix := range []probe.Value{a, b, d} {
		fields[record.MatmulRowsA+record.Field(i)] = matrix.At(l.rows, 8)
		fields[record.MatmulLeadingA+record.Field(i)] = matrix.At(l.leading, 8)
		fields[record.MatmulStrideA+record.Field(i)] = matrix.At(l.stride, 8)
	}
	return fields
}
