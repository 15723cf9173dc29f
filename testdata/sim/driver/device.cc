// Devices and their primary contexts.
#include "device.h"

#include "../common/machine.h"
#include "entry.h"
#include "init.h"

#include <atomic>
#include <cstring>

struct CUctx_st {
  std::atomic<bool> retained = false;
};

namespace {

constexpr int driver_version = 13020;

CUctx_st *const contexts = new CUctx_st[machine::device_count];
thread_local CUcontext thread_context;

bool exists(CUdevice device) { return device >= 0 && device < machine::device_count; }

// Zero turns off each optional feature that NCCL asks about, such as cuMem and multicast.
int attribute_value(CUdevice_attribute attribute, CUdevice device) {
  switch (attribute) {
  case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
    return machine::first_pci_bus + device;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
    return machine::compute_major;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
    return machine::compute_minor;
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
    return 108;
  case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
    return 32;
  case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y:
    return 1024;
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z:
    return 64;
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X:
    return INT32_MAX;
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z:
    return UINT16_MAX;
  case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
    return machine::threads_per_multiprocessor;
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR:
    return 32;
  case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
  case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR:
    return 64 << 10;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
    return 164 << 10;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK:
    return 48 << 10;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
    return 163 << 10;
  default:
    return 0;
  }
}

} // namespace

CUcontext current_context() { return thread_context; }

int current_device() { return thread_context ? thread_context - contexts : 0; }

// NVIDIA's too answers this before cuInit.
ENTRY cuDriverGetVersion(int *version) {
  *version = driver_version;
  return CUDA_SUCCESS;
}

ENTRY cuGetErrorName(CUresult, const char **name) {
  *name = "CUDA_ERROR";
  return CUDA_SUCCESS;
}

ENTRY cuGetErrorString(CUresult, const char **text) {
  *text = "error in the simulated driver";
  return CUDA_SUCCESS;
}

ENTRY cuDeviceGetCount(int *count) {
  if (!is_initialized())
    return CUDA_ERROR_NOT_INITIALIZED;
  *count = machine::device_count;
  return CUDA_SUCCESS;
}

ENTRY cuDeviceGet(CUdevice *device, int ordinal) {
  if (!is_initialized())
    return CUDA_ERROR_NOT_INITIALIZED;
  *device = ordinal;
  return exists(ordinal) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

ENTRY cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  if (!is_initialized())
    return CUDA_ERROR_NOT_INITIALIZED;
  if (!exists(device))
    return CUDA_ERROR_INVALID_DEVICE;
  *value = attribute_value(attribute, device);
  return CUDA_SUCCESS;
}

ENTRY cuDeviceGetName(char *name, int size, CUdevice) {
  snprintf(name, size, "Simulated A100");
  return CUDA_SUCCESS;
}

ENTRY cuDeviceTotalMem_v2(size_t *bytes, CUdevice) {
  *bytes = machine::memory_bytes;
  return CUDA_SUCCESS;
}

ENTRY cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
  memset(uuid, device + 1, sizeof *uuid);
  return CUDA_SUCCESS;
}

ENTRY cuDeviceGetPCIBusId(char *address, int size, CUdevice device) {
  if (!is_initialized())
    return CUDA_ERROR_NOT_INITIALIZED;
  machine::format_pci_address(address, size, device);
  return CUDA_SUCCESS;
}

ENTRY cuDeviceGetByPCIBusId(CUdevice *device, const char *address) {
  *device = machine::device_at(address);
  return exists(*device) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

ENTRY cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
  *can = device != peer;
  return CUDA_SUCCESS;
}

ENTRY cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  if (!exists(device))
    return CUDA_ERROR_INVALID_DEVICE;
  *context = &contexts[device];
  contexts[device].retained = true;
  return CUDA_SUCCESS;
}

ENTRY cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
  if (!exists(device))
    return CUDA_ERROR_INVALID_DEVICE;
  *flags = 0;
  *active = contexts[device].retained;
  return CUDA_SUCCESS;
}

ENTRY cuCtxSetCurrent(CUcontext context) {
  thread_context = context;
  return CUDA_SUCCESS;
}

ENTRY cuCtxGetCurrent(CUcontext *context) {
  if (!is_initialized())
    return CUDA_ERROR_NOT_INITIALIZED;
  *context = thread_context;
  return CUDA_SUCCESS;
}

ENTRY cuCtxGetDevice(CUdevice *device) {
  *device = current_device();
  return CUDA_SUCCESS;
}

ENTRY cuCtxEnablePeerAccess(CUcontext, unsigned) { return CUDA_SUCCESS; }

ENTRY cuCtxSetLimit(CUlimit, size_t) { return CUDA_SUCCESS; }

ENTRY cuCtxGetStreamPriorityRange(int *least, int *greatest) {
  *least = 0;
  *greatest = -5;
  return CUDA_SUCCESS;
}
