// Package blas says what to probe in NVIDIA's and AMD's libraries for matrix products.
//
// All of these are C functions that turn any exception into a status, so their returns can be probed.
// The return is what tells a product's kernels from the thread's next ones.
package blas

import (
	"slices"
	"strings"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

// A signature names a function's parameters in order, with spaces between them.
type signature string

// common is how every function of cuBLAS and rocBLAS starts.
const common = "handle transa transb m n k alpha "

// The signatures that cuBLAS and rocBLAS share.
const (
	plain   signature = common + "a lda b ldb beta c ldc"
	batched           = plain + " batch"
	strided signature = common + "a lda stridea b ldb strideb beta c ldc stridec batch"
)

// arg returns a parameter, or nothing if the function has none of that name.
func (s signature) arg(name string) probe.Value {
	if n := slices.Index(strings.Fields(string(s)), name); n >= 0 {
		return probe.Arg(n)
	}
	return probe.Value{}
}

// A function is one that has a twin, whose name ends in _64 and whose dimensions have 64 bits.
type function struct {
	symbol string
	// dataType is that of a function which has no parameter for it.
	dataType int
	signature
	describe func(f function, intSize int) *probe.Record
}

func withTwins(functions []function) (calls []probe.Call) {
	for _, f := range functions {
		calls = append(calls, call(f.symbol, f.describe(f, 4)), call(f.symbol+"_64", f.describe(f, 8)))
	}
	return calls
}

func call(symbol string, entry *probe.Record) probe.Call {
	entry.Fields[record.MathCaller] = probe.Caller
	return probe.Call{Symbol: symbol, Entry: entry, Return: probe.Returned, Nests: true}
}

func (f function) integer(name string, size int) probe.Value {
	if size == 4 {
		return f.arg(name).Int()
	}
	return f.arg(name)
}

func (f function) typeOfA() probe.Value {
	if given := f.arg("atype"); given.Exists {
		return given.Int()
	}
	return probe.Constant(f.dataType)
}

func gemm(f function, intSize int) *probe.Record {
	integer := func(name string) probe.Value { return f.integer(name, intSize) }
	fields := probe.Fields{
		record.GEMMIntSize: probe.Constant(intSize), record.GEMMType: f.typeOfA(), record.GEMMAlgorithm: f.arg("algorithm").Int(),
		record.GEMMTransA: f.arg("transa").Int(), record.GEMMTransB: f.arg("transb").Int(),
		record.GEMMM: integer("m"), record.GEMMN: integer("n"), record.GEMMK: integer("k"), record.GEMMBatch: integer("batch"),
		record.GEMMLeadingA: integer("lda"), record.GEMMLeadingB: integer("ldb"), record.GEMMLeadingC: integer("ldc"),
		record.GEMMStrideA: f.arg("stridea"), record.GEMMStrideB: f.arg("strideb"), record.GEMMStrideC: f.arg("stridec"),
	}
	if !fields[record.GEMMBatch].Exists {
		fields[record.GEMMBatch] = probe.Constant(1)
	}
	return &probe.Record{Kind: record.GEMM, Fields: fields}
}
