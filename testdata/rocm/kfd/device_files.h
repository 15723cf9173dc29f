// Files that stand for /dev/kfd and the render nodes, and what can be mapped from them.
#pragma once

#include "gpus.h"

// An offset into /dev/kfd has its type in bits 62-63, and a GPU's id in bits 46-61.
enum class Mapping : uint64_t { mmio = 0, events = 2, doorbells = 3 };

inline uint64_t kfd_offset(Mapping type, uint32_t gpu_id) {
  return uint64_t(type) << 62 | uint64_t(gpu_id) << 46;
}

inline Mapping mapping_type(uint64_t offset) { return Mapping(offset >> 62); }

inline uint32_t mapping_gpu_id(uint64_t offset) { return offset >> 46 & 0xffff; }

constexpr int first_render_minor = 128;
constexpr uint64_t device_memory_bytes = 256ull << 30;

int open_kfd();
bool is_kfd(int fd);

// All render nodes map the same memory, which holds every GPU's VRAM and the GTT.
int open_render_node(int minor);
char *device_memory();
void discard_device_memory(uint64_t offset, uint64_t bytes);
