package blas

import (
	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

// CuBLAS is the table of libcublas.
var CuBLAS = probe.Table{Name: "cuBLAS", Calls: withTwins(cublasFunctions())}

const (
	typed        signature = common + "a atype lda b btype ldb beta c ctype ldc"
	typedStrided signature = common + "a atype lda stridea b btype ldb strideb beta c ctype ldc stridec"
)

// precisions holds the letters with which BLAS names its types.
var precisions = []struct {
	letter   string
	dataType int
}{
	{"H", record.TypeFloat16}, {"S", record.TypeFloat32}, {"D", record.TypeFloat64},
	{"C", record.TypeComplex64}, {"Z", record.TypeComplex128},
}

func cublasFunctions() []function {
	functions := []function{
		{"cublasGemmEx", 0, typed + " compute algorithm", gemm},
		{"cublasGemmBatchedEx", 0, typed + " batch compute algorithm", gemm},
		{"cublasGemmStridedBatchedEx", 0, typedStrided + " batch compute algorithm", gemm},
		{"cublasSgemmEx", 0, typed, gemm},
		{"cublasCgemmEx", 0, typed, gemm},

		{"cublasGemmGroupedBatchedEx", 0, typed + " groups batch compute", grouped},
		{"cublasSgemmGroupedBatched", record.TypeFloat32, plain + " groups batch", grouped},
		{"cublasDgemmGroupedBatched", record.TypeFloat64, plain + " groups batch", grouped},

		{"cublasCgemm3m", record.TypeComplex64, plain, gemm},
		{"cublasCgemm3mEx", 0, typed, gemm},
		{"cublasCgemm3mBatched", record.TypeComplex64, batched, gemm},
		{"cublasCgemm3mStridedBatched", record.TypeComplex64, strided, gemm},
		{"cublasZgemm3m", record.TypeComplex128, plain, gemm},
	}
	for _, p := range precisions {
		name := "cublas" + p.letter + "gemm"
		// The bare name belongs to the first API, which had no half precision.
		single := name + "_v2"
		if p.dataType == record.TypeFloat16 {
			single = name
		}
		functions = append(functions,
			function{single, p.dataType, plain, gemm},
			function{name + "Batched", p.dataType, batched, gemm},
			function{name + "StridedBatched", p.dataType, strided, gemm})
	}
	return functions
}
