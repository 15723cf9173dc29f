// Finding entries by name. Like the real driver, this hands out the exported functions themselves.
#include "../common/control.h"
#include "device_work.h"
#include "entry.h"
#include "kernel.h"
#include "nccl_peers.h"

#include <cstring>
#include <dlfcn.h>

#undef cuGetProcAddress

namespace {

void *exported(const std::string &name) {
  static void *const self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  return dlsym(self, name.c_str());
}

std::string versioned_name(const std::string &name, int cuda_version) {
  // Only these two are exported in more than one version.
  if (name == "cuCtxSynchronize")
    return cuda_version >= 13000 ? name + "_v2" : name;
  if (name == "cuGetProcAddress")
    return cuda_version >= 12000 ? name + "_v2" : name;
  for (const char *version : {"_v3", "_v2"})
    if (exported(name + version))
      return name + version;
  return name;
}

void *find_entry(const char *name, int cuda_version, cuuint64_t flags) {
  std::string symbol = versioned_name(name, cuda_version);
  if (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
    for (const char *suffix : {"_ptsz", "_ptds"})
      if (void *twin = exported(symbol + suffix))
        return twin;
  return exported(symbol);
}

} // namespace

ENTRY cuGetProcAddress(const char *name, void **entry, int cuda_version, cuuint64_t flags) {
  *entry = find_entry(name, cuda_version, flags);
  return *entry ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

ENTRY cuGetProcAddress_v2(const char *name, void **entry, int cuda_version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *status) {
  *entry = find_entry(name, cuda_version, flags);
  if (status)
    *status = *entry ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return CUDA_SUCCESS;
}

ENTRY cuGetExportTable(const void **table, const CUuuid *id) {
  static constexpr SimulatorControl control{set_current_step, declare_communicator,
                                            set_collective_time, stall_next_kernel};
  static constexpr ToolTable tools{[](const Tool *tool) { attached_tool = tool; }};
  if (memcmp(id, &simulator_control_id, sizeof *id) == 0)
    *table = &control;
  else if (memcmp(id, &tool_table_id, sizeof *id) == 0)
    *table = &tools;
  else
    return CUDA_ERROR_NOT_FOUND;
  return CUDA_SUCCESS;
}
