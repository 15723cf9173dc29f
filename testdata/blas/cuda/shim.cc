// A preloaded profiler, which defines a function of cuBLAS's and calls the real one.
#include <cublas_v2.h>
#include <dlfcn.h>

volatile int profiled_calls;

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                           int m, int n, int k, const float *alpha, const float *a, int lda,
                           const float *b, int ldb, const float *beta, float *c, int ldc) {
  auto real = reinterpret_cast<decltype(&cublasSgemm)>(dlsym(RTLD_NEXT, __func__));
  cublasStatus_t status = real(handle, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
  profiled_calls = profiled_calls + 1;
  return status;
}
