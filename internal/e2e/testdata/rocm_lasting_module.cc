// Loads a module from a buffer, which it wipes, and keeps it loaded until it is told to go on.
#include "rocm/common/call_log.h"
#include "rocm/common/gate.h"
#include "rocm/common/hip_api.h"
#include "rocm/common/work.h"

#include <fstream>
#include <vector>

static void run(hipModule_t module, const char *name) {
  hipFunction_t function;
  Work work = work_of(100);
  float *data = nullptr;
  void *arguments[] = {&work, &data};
  CHECK(hipModuleGetFunction, &function, module, name);
  CHECK(hipModuleLaunchKernel, function, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr);
  CHECK(hipDeviceSynchronize);
}

int main(int, char **arguments) {
  std::ifstream file(arguments[1], std::ios::binary);
  std::vector<char> image(std::istreambuf_iterator<char>(file), {});
  // HIP loads its own kernels with its first stream.
  hipStream_t stream;
  CHECK(hipStreamCreate, &stream);
  CHECK(hipStreamSynchronize, nullptr);
  gate_ready();

  hipModule_t module;
  Record load = CALL("module_load", hipModuleLoadData, &module, image.data());
  load.address("source", image.data()).add("bytes", image.size()).log();
  explicit_bzero(image.data(), image.size());
  run(module, "lasting_gemm");
  run(module, "lasting_softmax");
  gate_await("unload");
  CALL("module_unload", hipModuleUnload, module).log();
  gate_done();
}
