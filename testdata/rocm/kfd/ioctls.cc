#include "ioctls.h"

#include "engine.h"
#include "events.h"
#include "memory.h"
#include "smi.h"

namespace {

int get_version(kfd_ioctl_get_version_args &version) {
  version = {.major_version = 1, .minor_version = 14};
  return 0;
}

int get_clock_counters(kfd_ioctl_get_clock_counters_args &clocks) {
  const Gpu *gpu = find_gpu(clocks.gpu_id);
  clocks.system_clock_counter = boot_ns();
  clocks.gpu_clock_counter = gpu ? gpu->ticks(clocks.system_clock_counter) : 0;
  clocks.cpu_clock_counter = clock_ns(CLOCK_MONOTONIC_RAW);
  clocks.system_clock_freq = 1'000'000'000;
  return 0;
}

int get_apertures(kfd_ioctl_get_process_apertures_new_args &query) {
  constexpr uint64_t lds = 1ull << 48, scratch = 2ull << 48, last_byte = 0xffffffff;
  auto *apertures =
      reinterpret_cast<kfd_process_device_apertures *>(query.kfd_process_device_apertures_ptr);
  for (const Gpu &gpu : gpus())
    if (uint32_t(gpu.index) < query.num_of_nodes)
      apertures[gpu.index] = {.lds_base = lds,
                              .lds_limit = lds + last_byte,
                              .scratch_base = scratch,
                              .scratch_limit = scratch + last_byte,
                              .gpuvm_base = 0x10000,
                              .gpuvm_limit = (1ull << 47) - 1,
                              .gpu_id = gpu.id,
                              .pad = 0};
  query.num_of_nodes = gpus().size();
  return 0;
}

// Every GPU reaches all memory, whether it was mapped or not.
int map_or_unmap(kfd_ioctl_map_memory_to_gpu_args &mapping) {
  mapping.n_success = mapping.n_devices;
  return 0;
}

int free_memory_or_doorbells(kfd_ioctl_free_memory_of_gpu_args &request) {
  forget_doorbells(request.handle);
  return free_memory(request);
}

int set_xnack_mode(kfd_ioctl_set_xnack_mode_args &mode) {
  bool is_query = mode.xnack_enabled < 0;
  if (is_query)
    mode.xnack_enabled = 0;
  return 0;
}

int get_available_memory(kfd_ioctl_get_available_memory_args &memory) {
  memory.available = 8ull << 30;
  return 0;
}

template <class Arguments> int handle(int (*handler)(Arguments &), void *arguments) {
  return handler(*static_cast<Arguments *>(arguments));
}

} // namespace

// Requests are told by number alone, since their sizes have grown between releases.
int kfd_ioctl(unsigned long request, void *arguments) {
  switch (_IOC_NR(request)) {
  case _IOC_NR(AMDKFD_IOC_GET_VERSION):
    return handle(get_version, arguments);
  case _IOC_NR(AMDKFD_IOC_GET_CLOCK_COUNTERS):
    return handle(get_clock_counters, arguments);
  case _IOC_NR(AMDKFD_IOC_GET_PROCESS_APERTURES_NEW):
    return handle(get_apertures, arguments);
  case _IOC_NR(AMDKFD_IOC_SET_XNACK_MODE):
    return handle(set_xnack_mode, arguments);
  case _IOC_NR(AMDKFD_IOC_AVAILABLE_MEMORY):
    return handle(get_available_memory, arguments);
  case _IOC_NR(AMDKFD_IOC_SMI_EVENTS):
    return handle(open_smi, arguments);
  case _IOC_NR(AMDKFD_IOC_CREATE_QUEUE):
    return handle(create_queue, arguments);
  case _IOC_NR(AMDKFD_IOC_DESTROY_QUEUE):
    return handle(destroy_queue, arguments);
  case _IOC_NR(AMDKFD_IOC_CREATE_EVENT):
    return handle(create_event, arguments);
  case _IOC_NR(AMDKFD_IOC_DESTROY_EVENT):
    return handle(destroy_event, arguments);
  case _IOC_NR(AMDKFD_IOC_SET_EVENT):
    return handle(set_event, arguments);
  case _IOC_NR(AMDKFD_IOC_RESET_EVENT):
    return handle(reset_event, arguments);
  case _IOC_NR(AMDKFD_IOC_WAIT_EVENTS):
    return handle(wait_events, arguments);
  case _IOC_NR(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU):
    return handle(allocate_memory, arguments);
  case _IOC_NR(AMDKFD_IOC_FREE_MEMORY_OF_GPU):
    return handle(free_memory_or_doorbells, arguments);
  case _IOC_NR(AMDKFD_IOC_MAP_MEMORY_TO_GPU):
  case _IOC_NR(AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU):
    return handle(map_or_unmap, arguments);
  case _IOC_NR(AMDKFD_IOC_ACQUIRE_VM):
  case _IOC_NR(AMDKFD_IOC_ALLOC_QUEUE_GWS):
  case _IOC_NR(AMDKFD_IOC_GET_TILE_CONFIG):
  case _IOC_NR(AMDKFD_IOC_SET_CU_MASK):
  case _IOC_NR(AMDKFD_IOC_SET_MEMORY_POLICY):
  case _IOC_NR(AMDKFD_IOC_SET_SCRATCH_BACKING_VA):
  case _IOC_NR(AMDKFD_IOC_SET_TRAP_HANDLER):
  case _IOC_NR(AMDKFD_IOC_SVM):
  case _IOC_NR(AMDKFD_IOC_UPDATE_QUEUE):
  case 0x25: // RUNTIME_ENABLE, which is newer than Debian 12's header
    return 0;
  default:
    return EINVAL;
  }
}
