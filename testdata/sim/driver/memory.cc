// All memory is private host memory. Kernels move no data, so an IPC peer needs no view of the real
// pages, and gets pages of its own.
#include "memory.h"

#include "../common/machine.h"
#include "device.h"
#include "entry.h"
#include "nccl_peers.h"
#include "stream.h"

#include <cstring>
#include <map>
#include <optional>
#include <sys/mman.h>

namespace {

struct Allocation {
  CUdeviceptr base;
  size_t bytes;
  CUmemorytype type;
  int device;
};

std::mutex allocations_mutex;
auto &allocations = *new std::map<CUdeviceptr, Allocation, std::greater<>>;

CUresult allocate(CUdeviceptr *address, size_t bytes, CUmemorytype type = CU_MEMORYTYPE_DEVICE) {
  if (bytes == 0)
    return CUDA_ERROR_INVALID_VALUE;
  void *pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED)
    return CUDA_ERROR_OUT_OF_MEMORY;
  madvise(pages, bytes, MADV_NOHUGEPAGE); // NCCL touches a few bytes of many large buffers
  *address = reinterpret_cast<CUdeviceptr>(pages);
  std::lock_guard lock(allocations_mutex);
  allocations[*address] = {*address, bytes, type, current_device()};
  return CUDA_SUCCESS;
}

CUresult release(CUdeviceptr address) {
  std::lock_guard lock(allocations_mutex);
  auto entry = allocations.extract(address);
  if (!entry)
    return CUDA_ERROR_INVALID_VALUE;
  munmap(reinterpret_cast<void *>(address), entry.mapped().bytes);
  return CUDA_SUCCESS;
}

std::optional<Allocation> allocation_at(CUdeviceptr address) {
  std::lock_guard lock(allocations_mutex);
  auto below = allocations.lower_bound(address);
  if (below == allocations.end() || address - below->first >= below->second.bytes)
    return std::nullopt;
  return below->second;
}

CUresult describe(const Allocation &allocation, CUpointer_attribute attribute, void *value) {
  switch (attribute) {
  case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
    *static_cast<unsigned *>(value) = allocation.type;
    return CUDA_SUCCESS;
  case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
    *static_cast<int *>(value) = allocation.device;
    return CUDA_SUCCESS;
  default:
    return CUDA_ERROR_NOT_SUPPORTED;
  }
}

// Graphs that own memory are not modelled.
CUresult allocate_on(Stream &stream, CUdeviceptr *address, size_t bytes) {
  return stream.capture() ? CUDA_ERROR_NOT_SUPPORTED : allocate(address, bytes);
}

CUresult release_on(Stream &stream, CUdeviceptr address) {
  if (stream.capture())
    return CUDA_ERROR_NOT_SUPPORTED;
  stream.enqueue([address] { release(address); });
  return CUDA_SUCCESS;
}

} // namespace

int device_holding(CUdeviceptr address) {
  auto allocation = allocation_at(address);
  return allocation && allocation->type == CU_MEMORYTYPE_DEVICE ? allocation->device
                                                                : Activity::host;
}

ENTRY cuMemAlloc_v2(CUdeviceptr *address, size_t bytes) { return allocate(address, bytes); }

ENTRY cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned) {
  return allocate(address, bytes);
}

ENTRY cuMemFree_v2(CUdeviceptr address) { return release(address); }

PTSZ_ENTRIES(cuMemAllocAsync, (CUdeviceptr * address, size_t bytes, CUstream stream),
             allocate_on(STREAM(stream), address, bytes))
PTSZ_ENTRIES(cuMemAllocFromPoolAsync,
             (CUdeviceptr * address, size_t bytes, CUmemoryPool, CUstream stream),
             allocate_on(STREAM(stream), address, bytes))
PTSZ_ENTRIES(cuMemFreeAsync, (CUdeviceptr address, CUstream stream),
             release_on(STREAM(stream), address))

ENTRY cuMemHostAlloc(void **address, size_t bytes, unsigned) {
  return allocate(reinterpret_cast<CUdeviceptr *>(address), bytes, CU_MEMORYTYPE_HOST);
}

ENTRY cuMemFreeHost(void *address) { return release(reinterpret_cast<CUdeviceptr>(address)); }

ENTRY cuMemHostRegister_v2(void *, size_t, unsigned) { return CUDA_SUCCESS; }

ENTRY cuMemHostUnregister(void *) { return CUDA_SUCCESS; }

ENTRY cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *host, unsigned) {
  *address = reinterpret_cast<CUdeviceptr>(host);
  return CUDA_SUCCESS;
}

ENTRY cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *bytes, CUdeviceptr address) {
  auto allocation = allocation_at(address);
  if (!allocation)
    return CUDA_ERROR_NOT_FOUND;
  if (base)
    *base = allocation->base;
  if (bytes)
    *bytes = allocation->bytes;
  return CUDA_SUCCESS;
}

ENTRY cuMemGetInfo_v2(size_t *free, size_t *total) {
  *free = *total = machine::memory_bytes;
  std::lock_guard lock(allocations_mutex);
  for (const auto &[_, allocation] : allocations)
    if (allocation.type == CU_MEMORYTYPE_DEVICE && allocation.device == current_device())
      *free -= std::min(*free, allocation.bytes);
  return CUDA_SUCCESS;
}

ENTRY cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
  auto allocation = allocation_at(address);
  return allocation ? describe(*allocation, attribute, value) : CUDA_ERROR_INVALID_VALUE;
}

// Unlike the entry above, this one accepts memory that the driver does not know.
ENTRY cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                             CUdeviceptr address) {
  Allocation allocation = allocation_at(address).value_or(Allocation{});
  for (unsigned i = 0; i < count; i++)
    if (CUresult error = describe(allocation, attributes[i], values[i]))
      return error;
  return CUDA_SUCCESS;
}

ENTRY cuMemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *,
                                    CUmemAllocationGranularity_flags) {
  *bytes = 2 << 20;
  return CUDA_SUCCESS;
}

ENTRY cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) {
  auto allocation = allocation_at(address);
  if (!allocation)
    return CUDA_ERROR_INVALID_VALUE;
  memcpy(handle->reserved, &allocation->bytes, sizeof allocation->bytes);
  return CUDA_SUCCESS;
}

ENTRY cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned) {
  size_t bytes;
  memcpy(&bytes, handle.reserved, sizeof bytes);
  return allocate(address, bytes);
}

ENTRY cuIpcCloseMemHandle(CUdeviceptr address) { return release(address); }

struct CUmemPoolHandle_st {};

ENTRY cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *) {
  *pool = new CUmemPoolHandle_st;
  note_memory_pool(pool);
  return CUDA_SUCCESS;
}

ENTRY cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, void *) { return CUDA_SUCCESS; }

ENTRY cuMemPoolDestroy(CUmemoryPool pool) {
  forget_memory_pool(pool);
  delete pool;
  return CUDA_SUCCESS;
}
