// The parts of rocBLAS, hipBLAS and hipBLASLt that the stand-ins have, with AMD's signatures. A
// handle is a stream here.
#pragma once

#include "rocm/common/hip_api.h"

enum { OPERATION_NONE = 111, ROCBLAS_F16 = 150, ROCBLAS_F32 = 151, ROCBLAS_BF16 = 168 };

enum { HIP_R_32F = 0, HIP_R_16BF = 14, HIP_R_8F_E4M3_FNUZ = 1000 };

enum { ROCBLAS_INVALID_SIZE = 4 };

// rocblaslt's descriptors, as far as they are read.
struct MatrixLayout {
  uint64_t rows, columns;
  int64_t leading;
  int type, batch;
  int64_t stride;
};

struct MatmulDescriptor {
  int op_a, op_b;
};

struct MatmulAlgorithm {
  int index;
};

#define FIRST(Size)                                                                                \
  hipStream_t handle, int op_a, int op_b, Size m, Size n, Size k, const void *alpha
#define PLAIN(Size)                                                                                \
  FIRST(Size), const void *a, Size lda, const void *b, Size ldb, const void *beta, void *c, Size ldc
#define STRIDED(Size)                                                                              \
  FIRST(Size), const void *a, Size lda, int64_t stride_a, const void *b, Size ldb,                 \
      int64_t stride_b, const void *beta, void *c, Size ldc, int64_t stride_c, Size batch
#define TYPED(Size)                                                                                \
  FIRST(Size), const void *a, int a_type, Size lda, const void *b, int b_type, Size ldb,           \
      const void *beta, const void *c, int c_type, Size ldc, void *d, int d_type, Size ldd
#define TYPED_STRIDED(Size)                                                                        \
  FIRST(Size), const void *a, int a_type, Size lda, int64_t stride_a, const void *b, int b_type,   \
      Size ldb, int64_t stride_b, const void *beta, const void *c, int c_type, Size ldc,           \
      int64_t stride_c, void *d, int d_type, Size ldd, int64_t stride_d, Size batch
#define CHOICE int compute_type, int algorithm, int32_t solution_index, uint32_t flags

extern "C" {
int rocblas_sgemm(PLAIN(int));
int rocblas_dgemm_64(PLAIN(int64_t));
int rocblas_hgemm_batched(PLAIN(int), int batch);
int rocblas_zgemm_strided_batched(STRIDED(int));
int rocblas_gemm_ex(TYPED(int), CHOICE);
int rocblas_gemm_batched_ex_64(TYPED(int64_t), int64_t batch, CHOICE);
int rocblas_gemm_strided_batched_ex(TYPED_STRIDED(int), CHOICE);

int hipblasSgemm(PLAIN(int));

int hipblasLtMatrixLayoutCreate(MatrixLayout **, int type, uint64_t rows, uint64_t columns,
                                int64_t leading);
int hipblasLtMatmul(void *handle, const MatmulDescriptor *, const void *alpha, const void *a,
                    const MatrixLayout *, const void *b, const MatrixLayout *, const void *beta,
                    const void *c, const MatrixLayout *, void *d, const MatrixLayout *,
                    const MatmulAlgorithm *, void *workspace, size_t workspace_bytes, hipStream_t);
}
