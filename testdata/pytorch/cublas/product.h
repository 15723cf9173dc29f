// NVIDIA's cuBLAS reaches the driver through private tables, so it can make no handle on the
// simulator. This library stands in front of it for the calls that need one. Descriptors and
// layouts are still NVIDIA's.
#pragma once

#include <cublas_v2.h>

// C (m x n) = op(A) (m x k) * op(B) (k x n), in column-major order.
struct Product {
  cublasOperation_t transpose_a, transpose_b;
  int64_t m, n, k;
  cudaDataType type;
  int64_t batch = 1;
};

// Logs the product as a call of `api`, and launches one kernel for it.
cublasStatus_t multiply(const char *api, cudaStream_t stream, const Product &product);
