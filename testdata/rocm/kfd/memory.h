// The buffers that ROCr has allocated or registered, and the GPUs' view of them.
#pragma once

#include "gpus.h"

#include <linux/kfd_ioctl.h>
#include <optional>

struct Buffer {
  uint64_t address, bytes;
  uint32_t flags;
  const Gpu *gpu;
  char *contents;

  bool is_vram() const { return flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM; }
};

int allocate_memory(kfd_ioctl_alloc_memory_of_gpu_args &);
int free_memory(kfd_ioctl_free_memory_of_gpu_args &);

std::optional<Buffer> find_buffer(uint64_t address);

// Turns a GPU's address into one that the emulator can use. The host may have VRAM unmapped, and
// has locked memory at another address.
template <class Type = char> Type *gpu_view(uint64_t address) {
  auto buffer = find_buffer(address);
  return reinterpret_cast<Type *>(buffer ? buffer->contents + (address - buffer->address)
                                         : reinterpret_cast<char *>(address));
}

template <class Type> Type load_acquire(const volatile Type *from) {
  return __atomic_load_n(from, __ATOMIC_ACQUIRE);
}

template <class Type> void store_release(volatile Type *to, std::type_identity_t<Type> value) {
  __atomic_store_n(to, value, __ATOMIC_RELEASE);
}
