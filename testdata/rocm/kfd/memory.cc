#include "memory.h"

#include "device_files.h"

#include <map>
#include <mutex>

namespace {

constexpr uint32_t in_device_memory = KFD_IOC_ALLOC_MEM_FLAGS_VRAM | KFD_IOC_ALLOC_MEM_FLAGS_GTT;

struct Memory {
  std::mutex mutex;
  std::map<uint64_t, Buffer> by_address; // which is also the handle
  uint64_t next_offset = 1ull << 32;     // where DRM's offsets start; they are never reused
};

} // namespace

int allocate_memory(kfd_ioctl_alloc_memory_of_gpu_args &request) {
  auto &memory = immortal<Memory>();
  std::lock_guard lock(memory.mutex);
  Buffer buffer{request.va_addr, request.size, request.flags, find_gpu(request.gpu_id), nullptr};
  if (!buffer.gpu)
    return EINVAL;
  if (request.flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR) {
    buffer.contents = reinterpret_cast<char *>(request.mmap_offset);
  } else if (request.flags & in_device_memory) {
    if (request.size > device_memory_bytes - memory.next_offset)
      return ENOMEM;
    request.mmap_offset = memory.next_offset;
    buffer.contents = device_memory() + memory.next_offset;
    memory.next_offset += (request.size + 4095) / 4096 * 4096;
  } else {
    request.mmap_offset = kfd_offset(Mapping::mmio, request.gpu_id);
    buffer.contents = reinterpret_cast<char *>(request.va_addr);
  }
  request.handle = request.va_addr;
  memory.by_address[request.va_addr] = buffer;
  return 0;
}

int free_memory(kfd_ioctl_free_memory_of_gpu_args &request) {
  auto &memory = immortal<Memory>();
  std::lock_guard lock(memory.mutex);
  auto freed = memory.by_address.extract(request.handle);
  if (!freed)
    return EINVAL;
  if (const Buffer &buffer = freed.mapped(); buffer.flags & in_device_memory)
    discard_device_memory(buffer.contents - device_memory(), buffer.bytes);
  return 0;
}

std::optional<Buffer> find_buffer(uint64_t address) {
  auto &memory = immortal<Memory>();
  std::lock_guard lock(memory.mutex);
  auto after = memory.by_address.upper_bound(address);
  if (after == memory.by_address.begin())
    return std::nullopt;
  const Buffer &buffer = std::prev(after)->second;
  return address - buffer.address < buffer.bytes ? std::optional(buffer) : std::nullopt;
}
