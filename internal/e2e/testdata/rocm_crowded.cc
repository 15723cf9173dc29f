// Does what a PyTorch job does around its kernels: it forks workers that never use the GPU, loads a
// second copy of ROCr, and loads a code object with thousands of long names.
#include "rocm/common/call_log.h"
#include "rocm/common/gate.h"
#include "rocm/common/hip_api.h"
#include "rocm/common/work.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <hsa/hsa.h>
#include <sys/wait.h>

static hsa_status_t find_gpu(hsa_agent_t agent, void *gpu) {
  hsa_device_type_t type;
  hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
  if (type == HSA_DEVICE_TYPE_GPU)
    *static_cast<hsa_agent_t *>(gpu) = agent;
  return HSA_STATUS_SUCCESS;
}

static void load(const char *path) {
  hsa_agent_t gpu;
  hsa_code_object_reader_t reader;
  hsa_executable_t executable;
  CHECK(hsa_iterate_agents, find_gpu, &gpu);
  CHECK(hsa_code_object_reader_create_from_file, open(path, O_RDONLY), &reader);
  CHECK(hsa_executable_create_alt, HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT,
        nullptr, &executable);
  CHECK(hsa_executable_load_agent_code_object, executable, gpu, reader, nullptr, nullptr);
  CHECK(hsa_executable_freeze, executable, nullptr);
}

static void run(hipFunction_t function) {
  Work work = work_of(100);
  float *data = nullptr;
  void *arguments[] = {&work, &data};
  CHECK(hipModuleLaunchKernel, function, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr);
  CHECK(hipDeviceSynchronize);
}

int main(int, char **arguments) {
  const char *module_path = arguments[1], *second_rocr = arguments[2], *long_names = arguments[3];
  hipModule_t module;
  hipFunction_t function;
  CHECK(hipModuleLoad, &module, module_path);
  CHECK(hipModuleGetFunction, &function, module, "lasting_gemm");
  run(function);
  gate_ready();

  pid_t worker = fork();
  if (worker == 0)
    pause();
  if (!dlopen(second_rocr, RTLD_NOW))
    return 1;
  gate_await("probed");
  kill(worker, SIGKILL);
  wait(nullptr);
  load(long_names);
  run(function);
  gate_done();
}
