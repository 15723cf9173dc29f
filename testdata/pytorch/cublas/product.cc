#include "product.h"

#include "../../sim/common/truth_log.h"

#include <cuda.h>

namespace {

constexpr int tile = 128;

std::string type_name(cudaDataType type) {
  switch (type) {
  case CUDA_R_16BF:
    return "bfloat16";
  case CUDA_R_16F:
    return "float16";
  case CUDA_R_32F:
    return "float32";
  case CUDA_R_64F:
    return "float64";
  default:
    die("the stand-in for cuBLAS lacks data type " + std::to_string(type));
  }
}

char letter(cublasOperation_t operation) { return "NTC"[operation]; }

unsigned tiles(int64_t size) { return (size + tile - 1) / tile; }

CUfunction gemm_kernel() {
  static const CUfunction kernel = [] {
    CUmodule module;
    CUfunction function;
    if (cuModuleLoadData(&module, "") || cuModuleGetFunction(&function, module, "simulated_gemm"))
      die("the stand-in for cuBLAS cannot load its kernel");
    return function;
  }();
  return kernel;
}

} // namespace

cublasStatus_t multiply(const char *api, cudaStream_t stream, const Product &product) {
  log_truth("call", Fields()
                        .add("api", api)
                        .add("kind", "gemm")
                        .add("tid", gettid())
                        .add("before_ns", unix_ns())
                        .handle("stream", stream)
                        .add("batch", product.batch)
                        .add("m", product.m)
                        .add("n", product.n)
                        .add("k", product.k)
                        .add("dtype", type_name(product.type))
                        .add("trans", std::string{letter(product.transpose_a),
                                                  letter(product.transpose_b)}));
  CUresult error = cuLaunchKernel(gemm_kernel(), tiles(product.m), tiles(product.n), product.batch,
                                  tile, 1, 1, 0, stream, nullptr, nullptr);
  return error ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}
