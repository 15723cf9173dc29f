// A stand-in for libcublas that launches on the simulated driver, as NVIDIA's own cannot. Like it,
// it has no host stubs, and has looked its kernels up long before.
#include <cublas_v2.h>
#include <cuda.h>

struct cublasContext {
  CUfunction kernel;
  CUstream stream;
};

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
  CUmodule module;
  *handle = new cublasContext{};
  cuModuleLoadData(&module, "");
  cuModuleGetFunction(&(*handle)->kernel, module, "sgemm");
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

// Launches k kernels with a grid of m, and then fails if n is odd.
cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t, cublasOperation_t, int m,
                           int n, int k, const float *, const float *, int, const float *, int,
                           const float *, float *, int) {
  for (int i = 0; i < k; i++)
    cuLaunchKernel(handle->kernel, m, 1, 1, 1, 1, 1, 0, handle->stream, nullptr, nullptr);
  return n % 2 ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t op_a,
                                         cublasOperation_t op_b, int m, int n, int k,
                                         const float *alpha, const float *a, int lda, long long,
                                         const float *b, int ldb, long long, const float *beta,
                                         float *c, int ldc, long long, int batch) {
  for (int i = 0; i < batch; i++)
    cublasSgemm(handle, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
  return CUBLAS_STATUS_SUCCESS;
}
