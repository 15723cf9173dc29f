#include "handle.h"
#include "product.h"

cublasStatus_t cublasSgemm_v2(cublasHandle_t handle, cublasOperation_t transpose_a,
                              cublasOperation_t transpose_b, int m, int n, int k, const float *,
                              const float *, int, const float *, int, const float *, float *, int) {
  return multiply(__func__, handle->stream, {transpose_a, transpose_b, m, n, k, CUDA_R_32F});
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t transpose_a,
                                         cublasOperation_t transpose_b, int m, int n, int k,
                                         const float *, const float *, int, long long,
                                         const float *, int, long long, const float *, float *, int,
                                         long long, int batch) {
  return multiply(__func__, handle->stream, {transpose_a, transpose_b, m, n, k, CUDA_R_32F, batch});
}

cublasStatus_t cublasDgemm_v2(cublasHandle_t handle, cublasOperation_t transpose_a,
                              cublasOperation_t transpose_b, int m, int n, int k, const double *,
                              const double *, int, const double *, int, const double *, double *,
                              int) {
  return multiply(__func__, handle->stream, {transpose_a, transpose_b, m, n, k, CUDA_R_64F});
}

cublasStatus_t cublasDgemmStridedBatched(cublasHandle_t handle, cublasOperation_t transpose_a,
                                         cublasOperation_t transpose_b, int m, int n, int k,
                                         const double *, const double *, int, long long,
                                         const double *, int, long long, const double *, double *,
                                         int, long long, int batch) {
  return multiply(__func__, handle->stream, {transpose_a, transpose_b, m, n, k, CUDA_R_64F, batch});
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transpose_a,
                            cublasOperation_t transpose_b, int m, int n, int k, const void *,
                            const void *, cudaDataType type, int, const void *, cudaDataType, int,
                            const void *, void *, cudaDataType, int, cublasComputeType_t,
                            cublasGemmAlgo_t) {
  return multiply(__func__, handle->stream, {transpose_a, transpose_b, m, n, k, type});
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t transpose_a,
                                          cublasOperation_t transpose_b, int m, int n, int k,
                                          const void *, const void *, cudaDataType type, int,
                                          long long, const void *, cudaDataType, int, long long,
                                          const void *, void *, cudaDataType, int, long long,
                                          int batch, cublasComputeType_t, cublasGemmAlgo_t) {
  return multiply(__func__, handle->stream, {transpose_a, transpose_b, m, n, k, type, batch});
}
