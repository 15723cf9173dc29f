// A stand-in for rocBLAS, which launches two kernels for a product, or hands it to hipBLASLt.
#include "libraries.h"
#include "rocm/common/work.h"

__global__ void Cijk_scale(Work) {}

__global__ void Cijk_product(Work) {}

static int launch(hipStream_t stream, int64_t m) {
  if (m < 0)
    return ROCBLAS_INVALID_SIZE;
  Cijk_scale<<<1, 64, 0, stream>>>(work_of(100));
  Cijk_product<<<1, 64, 0, stream>>>(work_of(200));
  return hipGetLastError();
}

int rocblas_sgemm(PLAIN(int)) { return launch(handle, m); }

int rocblas_dgemm_64(PLAIN(int64_t)) { return launch(handle, m); }

int rocblas_hgemm_batched(PLAIN(int), int) { return launch(handle, m); }

int rocblas_zgemm_strided_batched(STRIDED(int)) { return launch(handle, m); }

int rocblas_gemm_batched_ex_64(TYPED(int64_t), int64_t, CHOICE) { return launch(handle, m); }

int rocblas_gemm_strided_batched_ex(TYPED_STRIDED(int), CHOICE) { return launch(handle, m); }

int rocblas_gemm_ex(TYPED(int), CHOICE) {
  const MatmulDescriptor matmul = {OPERATION_NONE, OPERATION_NONE};
  const MatrixLayout square = {1, 1, 1, HIP_R_32F, 1, 0};
  return hipblasLtMatmul(nullptr, &matmul, alpha, a, &square, b, &square, beta, c, &square, d,
                         &square, nullptr, nullptr, 0, handle);
}
