#include "../common/problem.h"
#include "library.h"

#define CALL(name, wide, text, ...)                                                                \
  if (EXISTS(name)) {                                                                              \
    Problem p(wide);                                                                               \
    log_product(                                                                                   \
        #name, text,                                                                               \
        name(nullptr, operation(p.op_a), operation(p.op_b), p.m, p.n, p.k, nullptr, __VA_ARGS__)); \
  }

#define TWINS(name, ...)                                                                           \
  CALL(name, false, __VA_ARGS__)                                                                   \
  CALL(name##_64, true, __VA_ARGS__)

#define MATRICES nullptr, p.lda, nullptr, p.ldb, nullptr, nullptr, p.ldc
#define TYPED(type)                                                                                \
  nullptr, type, p.lda, nullptr, CUDA_R_8U, p.ldb, nullptr, nullptr, CUDA_R_32I, p.ldc
#define CHOICE CUBLAS_COMPUTE_32F, static_cast<cublasGemmAlgo_t>(p.algorithm)

#define PLAIN(name, type) TWINS(name, p.text(type, false), MATRICES)
#define BATCHES(name, type)                                                                        \
  TWINS(name##Batched, p.text(type, true), MATRICES, p.batch)                                      \
  TWINS(name##StridedBatched, p.text(type, true) + p.strides(), nullptr, p.lda, p.stride_a,        \
        nullptr, p.ldb, p.stride_b, nullptr, nullptr, p.ldc, p.stride_c, p.batch)

void plain_products() {
  PLAIN(cublasHgemm, "float16")
  PLAIN(cublasSgemm_v2, "float32")
  PLAIN(cublasDgemm_v2, "float64")
  PLAIN(cublasCgemm_v2, "complex64")
  PLAIN(cublasZgemm_v2, "complex128")
  PLAIN(cublasCgemm3m, "complex64")
  PLAIN(cublasZgemm3m, "complex128")

  BATCHES(cublasHgemm, "float16")
  BATCHES(cublasSgemm, "float32")
  BATCHES(cublasDgemm, "float64")
  BATCHES(cublasCgemm, "complex64")
  BATCHES(cublasZgemm, "complex128")
  BATCHES(cublasCgemm3m, "complex64")

  TWINS(cublasSgemmEx, p.text("float16", false), TYPED(CUDA_R_16F))
  TWINS(cublasCgemmEx, p.text("complex_int8", false), TYPED(CUDA_C_8I))
  TWINS(cublasCgemm3mEx, p.text("complex64", false), TYPED(CUDA_C_32F))
  TWINS(cublasGemmEx, p.text("bfloat16", false) + p.choice(), TYPED(CUDA_R_16BF), CHOICE)
  TWINS(cublasGemmBatchedEx, p.text("int8", true) + p.choice(), TYPED(CUDA_R_8I), p.batch, CHOICE)
  TWINS(cublasGemmStridedBatchedEx, p.text("float64", true) + p.strides() + p.choice(), nullptr,
        CUDA_R_64F, p.lda, p.stride_a, nullptr, CUDA_R_8U, p.ldb, p.stride_b, nullptr, nullptr,
        CUDA_R_32I, p.ldc, p.stride_c, p.batch, CHOICE)

  // A size and an operation that cannot be are left out.
  log_product("cublasSgemm_v2", "float32 ld=4,5,6",
              cublasSgemm_v2(nullptr, operation(7), CUBLAS_OP_N, -1, 2, 3, nullptr, nullptr, 4,
                             nullptr, 5, nullptr, nullptr, 6));
}
