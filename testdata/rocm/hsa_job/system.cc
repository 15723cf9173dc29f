#include "system.h"

#include "../common/modules.h"

namespace {

template <class Item> hsa_status_t take_first(Item item, void *result) {
  *static_cast<Item *>(result) = item;
  return HSA_STATUS_INFO_BREAK;
}

std::vector<LoadedKernel> load_kernels(hsa_agent_t gpu) {
  hsa_code_object_reader_t reader;
  hsa_executable_t executable;
  CHECK(hsa_code_object_reader_create_from_file, open(module_path("filed").c_str(), O_RDONLY),
        &reader);
  CHECK(hsa_executable_create_alt, HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT,
        nullptr, &executable);
  CHECK(hsa_executable_load_agent_code_object, executable, gpu, reader, nullptr, nullptr);
  CHECK(hsa_executable_freeze, executable, nullptr);
  std::vector<LoadedKernel> kernels = {{"filed_gemm", 0}, {"filed_softmax", 0}};
  for (LoadedKernel &kernel : kernels) {
    hsa_executable_symbol_t symbol;
    CHECK(hsa_executable_get_symbol_by_name, executable, (kernel.symbol + ".kd").c_str(), &gpu,
          &symbol);
    CHECK(hsa_executable_symbol_get_info, symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT,
          &kernel.object);
  }
  return kernels;
}

hsa_status_t add_agent(hsa_agent_t handle, void *result) {
  auto &system = *static_cast<System *>(result);
  Agent agent{handle, {}, {}};
  hsa_amd_agent_iterate_memory_pools(handle, take_first, &agent.pool);
  hsa_device_type_t type;
  CHECK(hsa_agent_get_info, handle, HSA_AGENT_INFO_DEVICE, &type);
  if (type == HSA_DEVICE_TYPE_GPU) {
    agent.kernels = load_kernels(handle);
    system.gpus.push_back(agent);
  } else {
    hsa_agent_iterate_regions(handle, take_first, &system.region);
    system.cpu = agent;
  }
  return HSA_STATUS_SUCCESS;
}

} // namespace

const System &hsa_system() {
  static const System system = [] {
    System found;
    CHECK(hsa_iterate_agents, add_agent, &found);
    return found;
  }();
  return system;
}

void *arguments_for(uint32_t microseconds) {
  static std::map<uint32_t, void *> made;
  void *&arguments = made[microseconds];
  if (!arguments) {
    CHECK(hsa_memory_allocate, hsa_system().region, sizeof(Work) + sizeof(float *), &arguments);
    *static_cast<Work *>(arguments) = work_of(microseconds);
  }
  return arguments;
}

hsa_signal_t create_signal(hsa_signal_value_t value) {
  hsa_signal_t signal;
  CHECK(hsa_signal_create, value, 0, nullptr, &signal);
  return signal;
}

void wait_for_zero(hsa_signal_t signal) {
  while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX,
                                   HSA_WAIT_STATE_BLOCKED) != 0) {
  }
}
