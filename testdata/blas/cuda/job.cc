// Products on the stand-in for cuBLAS, each known by its m, among kernels of the job's own.
#include "rocm/common/gate.h"

#include <cublas_v2.h>
#include <cuda.h>
#include <thread>

static cublasHandle_t handle_on(CUstream &stream) {
  cublasHandle_t handle;
  cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  cublasCreate(&handle);
  cublasSetStream(handle, stream);
  return handle;
}

static void multiply(cublasHandle_t handle, int m, int n, int k) {
  cublasSgemm(handle, CUBLAS_OP_T, CUBLAS_OP_N, m, n, k, nullptr, nullptr, 1, nullptr, 1, nullptr,
              nullptr, 1);
}

int main() {
  CUmodule module;
  CUfunction own;
  CUstream stream, other_stream;
  CUgraph graph;
  cuModuleLoadData(&module, "");
  cublasHandle_t handle = handle_on(stream), other = handle_on(other_stream);
  gate_ready();

  cuModuleGetFunction(&own, module, "own_kernel");
  auto launch_own = [&] { cuLaunchKernel(own, 999, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr); };
  multiply(handle, 10, 2, 1);
  launch_own();
  multiply(handle, 11, 2, 3);
  multiply(handle, 12, 2, 0);
  launch_own();
  multiply(handle, 13, 1, 1);
  cublasSgemmStridedBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, 14, 2, 2, nullptr, nullptr, 1, 0,
                            nullptr, 1, 0, nullptr, nullptr, 1, 0, 3);
  launch_own();
  cuStreamSynchronize(stream);

  cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
  multiply(handle, 15, 2, 2);
  cuStreamEndCapture(stream, &graph);

  std::thread beside([&] {
    multiply(other, 16, 2, 200);
    cuStreamSynchronize(other_stream);
  });
  multiply(handle, 17, 2, 200);
  beside.join();
  cuStreamSynchronize(stream);

  multiply(handle, 18, 2, 1); // nothing waits for it
  gate_done();
}
