#include "entry.h"

#include <bit>

static CUdeviceptr on_device(const void *address) { return reinterpret_cast<CUdeviceptr>(address); }

static CUdeviceptr *out_address(void **address) { return reinterpret_cast<CUdeviceptr *>(address); }

ENTRY(cudaMalloc, (void **address, size_t bytes)) {
  *address = nullptr;
  return bytes ? DRIVER(cuMemAlloc)(out_address(address), bytes) : cudaSuccess;
}

ENTRY(cudaMallocManaged, (void **address, size_t bytes, unsigned flags)) {
  return DRIVER(cuMemAllocManaged)(out_address(address), bytes, flags);
}

ENTRY(cudaFree, (void *address)) {
  return address ? DRIVER(cuMemFree)(on_device(address)) : cudaSuccess;
}

ENTRY(cudaMallocAsync, (void **address, size_t bytes, cudaStream_t stream)) {
  return DRIVER(cuMemAllocAsync)(out_address(address), bytes, stream);
}

ENTRY(cudaMallocFromPoolAsync,
      (void **address, size_t bytes, cudaMemPool_t pool, cudaStream_t stream)) {
  return DRIVER(cuMemAllocFromPoolAsync)(out_address(address), bytes, pool, stream);
}

ENTRY(cudaFreeAsync, (void *address, cudaStream_t stream)) {
  return DRIVER(cuMemFreeAsync)(on_device(address), stream);
}

ENTRY(cudaHostAlloc, (void **address, size_t bytes, unsigned flags)) {
  *address = nullptr;
  return bytes ? DRIVER(cuMemHostAlloc)(address, bytes, flags) : cudaSuccess;
}

ENTRY(cudaFreeHost, (void *address)) {
  return address ? DRIVER(cuMemFreeHost)(address) : cudaSuccess;
}

ENTRY(cudaHostRegister, (void *address, size_t bytes, unsigned flags)) {
  return DRIVER(cuMemHostRegister)(address, bytes, flags);
}

ENTRY(cudaHostUnregister, (void *address)) { return DRIVER(cuMemHostUnregister)(address); }

ENTRY(cudaHostGetDevicePointer, (void **address, void *host, unsigned flags)) {
  return DRIVER(cuMemHostGetDevicePointer)(out_address(address), host, flags);
}

ENTRY(cudaPointerGetAttributes, (cudaPointerAttributes * attributes, const void *address)) {
  attributes->devicePointer = const_cast<void *>(address);
  attributes->hostPointer = nullptr;
  CUpointer_attribute wanted[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                  CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  void *values[] = {&attributes->type, &attributes->device};
  return DRIVER(cuPointerGetAttributes)(std::size(wanted), wanted, values, on_device(address));
}

ENTRY(cudaMemGetInfo, (size_t *free, size_t *total)) { return DRIVER(cuMemGetInfo)(free, total); }

ENTRY(cudaIpcGetMemHandle, (cudaIpcMemHandle_t * handle, void *address)) {
  return DRIVER(cuIpcGetMemHandle)(reinterpret_cast<CUipcMemHandle *>(handle), on_device(address));
}

ENTRY(cudaIpcOpenMemHandle, (void **address, cudaIpcMemHandle_t handle, unsigned flags)) {
  return DRIVER(cuIpcOpenMemHandle)(out_address(address), std::bit_cast<CUipcMemHandle>(handle),
                                    flags);
}

ENTRY(cudaIpcCloseMemHandle, (void *address)) {
  return DRIVER(cuIpcCloseMemHandle)(on_device(address));
}

ENTRY(cudaMemPoolCreate, (cudaMemPool_t * pool, const cudaMemPoolProps *properties)) {
  return DRIVER(cuMemPoolCreate)(pool, reinterpret_cast<const CUmemPoolProps *>(properties));
}

ENTRY(cudaMemPoolSetAttribute, (cudaMemPool_t pool, cudaMemPoolAttr attribute, void *value)) {
  return DRIVER(cuMemPoolSetAttribute)(pool, CUmemPool_attribute(attribute), value);
}

ENTRY(cudaMemPoolDestroy, (cudaMemPool_t pool)) { return DRIVER(cuMemPoolDestroy)(pool); }

ENTRY(cudaMemcpy, (void *to, const void *from, size_t bytes, cudaMemcpyKind kind)) {
  switch (kind) {
  case cudaMemcpyHostToDevice:
    return DRIVER(cuMemcpyHtoD)(on_device(to), from, bytes);
  case cudaMemcpyDeviceToHost:
    return DRIVER(cuMemcpyDtoH)(to, on_device(from), bytes);
  case cudaMemcpyDeviceToDevice:
    return DRIVER(cuMemcpyDtoD)(on_device(to), on_device(from), bytes);
  default:
    return DRIVER(cuMemcpy)(on_device(to), on_device(from), bytes);
  }
}

ENTRY(cudaMemcpyAsync,
      (void *to, const void *from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream)) {
  switch (kind) {
  case cudaMemcpyHostToDevice:
    return DRIVER(cuMemcpyHtoDAsync)(on_device(to), from, bytes, stream);
  case cudaMemcpyDeviceToHost:
    return DRIVER(cuMemcpyDtoHAsync)(to, on_device(from), bytes, stream);
  case cudaMemcpyDeviceToDevice:
    return DRIVER(cuMemcpyDtoDAsync)(on_device(to), on_device(from), bytes, stream);
  default:
    return DRIVER(cuMemcpyAsync)(on_device(to), on_device(from), bytes, stream);
  }
}

ENTRY(cudaMemset, (void *address, int value, size_t bytes)) {
  return DRIVER(cuMemsetD8)(on_device(address), value, bytes);
}

ENTRY(cudaMemsetAsync, (void *address, int value, size_t bytes, cudaStream_t stream)) {
  return DRIVER(cuMemsetD8Async)(on_device(address), value, bytes, stream);
}
