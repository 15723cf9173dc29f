package blas

import (
	"strings"

	"github.com/gtrace/gtrace/probes/internal/probe"
)

// RocBLAS is the table of librocblas. hipBLAS only calls it, and needs none of its own.
var RocBLAS = probe.Table{Name: "rocBLAS", Calls: withTwins(rocblasFunctions())}

func rocblasFunctions() []function {
	// What rocBLAS calls the algorithm only says whether the solution's index after it counts.
	const choice = " compute choice algorithm flags"
	functions := []function{
		{"rocblas_gemm_ex", 0, typed + " d dtype ldd" + choice, gemm},
		{"rocblas_gemm_batched_ex", 0, typed + " d dtype ldd batch" + choice, gemm},
		{"rocblas_gemm_strided_batched_ex", 0, typedStrided + " d dtype ldd strided batch" + choice, gemm},
	}
	for _, p := range precisions {
		name := "rocblas_" + strings.ToLower(p.letter) + "gemm"
		functions = append(functions,
			function{name, p.dataType, plain, gemm},
			function{name + "_batched", p.dataType, batched, gemm},
			function{name + "_strided_batched", p.dataType, strided, gemm})
	}
	return functions
}
