// Products on the stand-ins for AMD's libraries, each followed by a kernel of the job's own.
#include "../common/problem.h"
#include "libraries.h"
#include "rocm/common/gate.h"

__global__ void own_kernel() {}

static hipStream_t stream;

#define CALL_AS(shown, function, wide, text, ...)                                                  \
  {                                                                                                \
    Problem p(wide);                                                                               \
    log_product(#shown, text,                                                                      \
                function(stream, OPERATION_NONE + p.op_a, OPERATION_NONE + p.op_b, p.m, p.n, p.k,  \
                         nullptr, __VA_ARGS__));                                                   \
    own_kernel<<<1, 64, 0, stream>>>();                                                            \
  }
#define CALL(function, ...) CALL_AS(function, function, __VA_ARGS__)

#define MATRICES nullptr, p.lda, nullptr, p.ldb, nullptr, nullptr, p.ldc
#define WITH_TYPE(type)                                                                            \
  nullptr, type, p.lda, nullptr, ROCBLAS_F32, p.ldb, nullptr, nullptr, ROCBLAS_F32, p.ldc,         \
      nullptr, ROCBLAS_F32, 7
#define SOLUTION ROCBLAS_F32, 1, p.algorithm, 0

static void plain_products() {
  CALL(rocblas_sgemm, false, p.text("float32", false), MATRICES)
  CALL_AS(rocblas_sgemm, hipblasSgemm, false, p.text("float32", false), MATRICES)
  CALL(rocblas_dgemm_64, true, p.text("float64", false), MATRICES)
  CALL(rocblas_hgemm_batched, false, p.text("float16", true), MATRICES, p.batch)
  CALL(rocblas_zgemm_strided_batched, false, p.text("complex128", true) + p.strides(), nullptr,
       p.lda, p.stride_a, nullptr, p.ldb, p.stride_b, nullptr, nullptr, p.ldc, p.stride_c, p.batch)
  CALL(rocblas_gemm_ex, false, p.text("bfloat16", false) + p.choice(), WITH_TYPE(ROCBLAS_BF16),
       SOLUTION)
  CALL(rocblas_gemm_batched_ex_64, true, p.text("float16", true) + p.choice(),
       WITH_TYPE(ROCBLAS_F16), p.batch, SOLUTION)
  CALL(rocblas_gemm_strided_batched_ex, false, p.text("bfloat16", true) + p.strides() + p.choice(),
       nullptr, ROCBLAS_BF16, p.lda, p.stride_a, nullptr, ROCBLAS_F32, p.ldb, p.stride_b, nullptr,
       nullptr, ROCBLAS_F32, p.ldc, p.stride_c, nullptr, ROCBLAS_F32, 7, 8, p.batch, SOLUTION)
  log_product("rocblas_sgemm", "float32 NN ld=4,5,6",
              rocblas_sgemm(stream, OPERATION_NONE, OPERATION_NONE, -1, 2, 3, nullptr, nullptr, 4,
                            nullptr, 5, nullptr, nullptr, 6));
}

static void described_product() {
  Problem p;
  auto layout = [&](int type, int op, int64_t rows, int64_t columns, int64_t ld, int64_t stride) {
    MatrixLayout *made;
    hipblasLtMatrixLayoutCreate(&made, type, op ? columns : rows, op ? rows : columns, ld);
    made->batch = p.batch, made->stride = stride;
    return made;
  };
  const MatmulDescriptor matmul = {OPERATION_NONE + p.op_a, OPERATION_NONE + p.op_b};
  const MatmulAlgorithm algorithm = {p.algorithm};
  auto a = layout(HIP_R_8F_E4M3_FNUZ, p.op_a, p.m, p.k, p.lda, p.stride_a),
       b = layout(HIP_R_16BF, p.op_b, p.k, p.n, p.ldb, p.stride_b),
       d = layout(HIP_R_32F, 0, p.m, p.n, p.ldc, p.stride_c);
  log_product("hipblasLtMatmul", p.text("float8e4m3fnuz", true) + p.strides() + p.choice(),
              hipblasLtMatmul(nullptr, &matmul, nullptr, nullptr, a, nullptr, b, nullptr, nullptr,
                              d, nullptr, d, &algorithm, nullptr, 0, stream));
}

static void captured_product() {
  constexpr int relaxed = 2;
  hipGraph_t graph;
  hipStreamBeginCapture(stream, relaxed);
  CALL(rocblas_sgemm, false, p.text("float32", false) + " captured", MATRICES)
  hipStreamEndCapture(stream, &graph);
}

int main() {
  hipSetDevice(1);
  hipStreamCreate(&stream);
  own_kernel<<<1, 64, 0, stream>>>();
  hipStreamSynchronize(stream);
  gate_ready();
  plain_products();
  described_product();
  described_product();
  hipStreamSynchronize(stream);
  captured_product();
  gate_done();
}
