#include "entry.h"

#include <cstddef>
#include <cstring>

#undef cudaGetDeviceProperties

// The structure's tail differs between CUDA versions, so only its common start is written.
static cudaError_t describe_device(cudaDeviceProp *properties, int device) {
  memset(properties, 0, offsetof(cudaDeviceProp, textureAlignment));
  TRY(DRIVER(cuDeviceGetName)(properties->name, sizeof properties->name, device));
  TRY(DRIVER(cuDeviceGetUuid)(&properties->uuid, device));
  TRY(DRIVER(cuDeviceTotalMem)(&properties->totalGlobalMem, device));
  auto get = DRIVER(cuDeviceGetAttribute);
  TRY(get(&properties->major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
  return get(&properties->minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
}

ENTRY(cudaGetDeviceProperties, (cudaDeviceProp * properties, int device)) {
  return describe_device(properties, device);
}

// Only CUDA 12 has this name, so the whole structure is known.
ENTRY(cudaGetDeviceProperties_v2, (cudaDeviceProp * properties, int device)) {
  *properties = {};
  TRY(describe_device(properties, device));
  auto value = [&](cudaDeviceAttr attribute) {
    int result = 0;
    DRIVER(cuDeviceGetAttribute)(&result, CUdevice_attribute(attribute), device);
    return result;
  };
  properties->warpSize = value(cudaDevAttrWarpSize);
  properties->multiProcessorCount = value(cudaDevAttrMultiProcessorCount);
  properties->maxThreadsPerBlock = value(cudaDevAttrMaxThreadsPerBlock);
  properties->maxThreadsPerMultiProcessor = value(cudaDevAttrMaxThreadsPerMultiProcessor);
  properties->maxBlocksPerMultiProcessor = value(cudaDevAttrMaxBlocksPerMultiprocessor);
  properties->regsPerBlock = value(cudaDevAttrMaxRegistersPerBlock);
  properties->regsPerMultiprocessor = value(cudaDevAttrMaxRegistersPerMultiprocessor);
  properties->sharedMemPerBlock = value(cudaDevAttrMaxSharedMemoryPerBlock);
  properties->sharedMemPerBlockOptin = value(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  properties->sharedMemPerMultiprocessor = value(cudaDevAttrMaxSharedMemoryPerMultiprocessor);
  for (int axis = 0; axis < 3; axis++) {
    properties->maxThreadsDim[axis] = value(cudaDeviceAttr(cudaDevAttrMaxBlockDimX + axis));
    properties->maxGridSize[axis] = value(cudaDeviceAttr(cudaDevAttrMaxGridDimX + axis));
  }
  return cudaSuccess;
}

ENTRY(cudaDriverGetVersion, (int *version)) { return DRIVER(cuDriverGetVersion)(version); }

ENTRY(cudaRuntimeGetVersion, (int *version)) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

ENTRY(cudaGetDeviceCount, (int *count)) { return DRIVER(cuDeviceGetCount)(count); }

ENTRY(cudaGetDevice, (int *device)) { return DRIVER(cuCtxGetDevice)(device); }

ENTRY(cudaSetDevice, (int device)) {
  CUcontext context;
  TRY(DRIVER(cuDevicePrimaryCtxRetain)(&context, device));
  return DRIVER(cuCtxSetCurrent)(context);
}

ENTRY(cudaDeviceGetAttribute, (int *value, cudaDeviceAttr attribute, int device)) {
  return DRIVER(cuDeviceGetAttribute)(value, CUdevice_attribute(attribute), device);
}

ENTRY(cudaDeviceGetPCIBusId, (char *address, int size, int device)) {
  return DRIVER(cuDeviceGetPCIBusId)(address, size, device);
}

ENTRY(cudaDeviceGetByPCIBusId, (int *device, const char *address)) {
  return DRIVER(cuDeviceGetByPCIBusId)(device, address);
}

ENTRY(cudaDeviceCanAccessPeer, (int *can, int device, int peer)) {
  return DRIVER(cuDeviceCanAccessPeer)(can, device, peer);
}

ENTRY(cudaDeviceEnablePeerAccess, (int peer, unsigned flags)) {
  CUcontext context;
  TRY(DRIVER(cuDevicePrimaryCtxRetain)(&context, peer));
  return DRIVER(cuCtxEnablePeerAccess)(context, flags);
}

ENTRY(cudaDeviceSetLimit, (cudaLimit limit, size_t value)) {
  return DRIVER(cuCtxSetLimit)(CUlimit(limit), value);
}

ENTRY(cudaDeviceSynchronize, ()) { return DRIVER(cuCtxSynchronize)(); }

ENTRY(cudaDeviceGetStreamPriorityRange, (int *least, int *greatest)) {
  return DRIVER(cuCtxGetStreamPriorityRange)(least, greatest);
}
