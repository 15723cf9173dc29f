#include "kernel.h"

#include "blit.h"
#include "kernel_symbol.h"
#include "memory.h"

#include <cstring>

Kernel::Kernel(const hsa_kernel_dispatch_packet_t &packet, int64_t start) : packet_(packet) {
  const char *arguments = gpu_view(reinterpret_cast<uint64_t>(packet.kernarg_address));
  // Loaded code is in VRAM. ROCr keeps its own kernels in system memory.
  if (auto code = find_buffer(packet.kernel_object); !code || !code->is_vram())
    run_blit_kernel(reinterpret_cast<const uint64_t *>(arguments));
  else if (arguments && *reinterpret_cast<const uint32_t *>(arguments) == WORK_MAGIC)
    memcpy(&work_, arguments, sizeof work_);
  due_ = start + work_.microseconds * 1000L;
}

bool Kernel::run() { return boot_ns() >= due_; }

void Kernel::describe(Record &record) const {
  std::string symbol = kernel_symbol(packet_.kernel_object);
  record.add("symbol", symbol).add("name", demangled(symbol));
  record.add("kernel_object", packet_.kernel_object);
  record.add("grid", packet_.grid_size_x, packet_.grid_size_y, packet_.grid_size_z);
  record.add("workgroup", packet_.workgroup_size_x, packet_.workgroup_size_y,
             packet_.workgroup_size_z);
  record.add("scratch", packet_.private_segment_size).add("lds", packet_.group_segment_size);
}
