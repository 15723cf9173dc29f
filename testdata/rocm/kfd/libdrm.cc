// The functions of libdrm that ROCr calls. A device's handle is its file descriptor.
#include "device_files.h"

#pragma GCC visibility push(default)
extern "C" {
#include <libdrm/amdgpu.h>

int drmOpenRender(int minor) { return open_render_node(minor); }

int drmClose(int fd) { return close(fd); }

int amdgpu_device_initialize(int fd, uint32_t *major, uint32_t *minor,
                             amdgpu_device_handle *device) {
  *major = 3;
  *minor = 57;
  *device = reinterpret_cast<amdgpu_device_handle>(intptr_t(fcntl(fd, F_DUPFD_CLOEXEC, 0)));
  return 0;
}

int amdgpu_device_get_fd(amdgpu_device_handle device) { return reinterpret_cast<intptr_t>(device); }

int amdgpu_device_deinitialize(amdgpu_device_handle device) {
  return close(amdgpu_device_get_fd(device));
}

const char *amdgpu_get_marketing_name(amdgpu_device_handle) { return "Emulated MI210"; }

int amdgpu_query_gpu_info(amdgpu_device_handle, amdgpu_gpu_info *info) {
  constexpr uint32_t arctic_islands = 141;
  *info = {};
  info->family_id = arctic_islands;
  info->gpu_counter_freq = 1'000'000 / Gpu::ns_per_tick; // kHz
  return 0;
}
}
#pragma GCC visibility pop
