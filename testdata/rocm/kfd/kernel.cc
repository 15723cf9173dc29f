#include "kernel.h"

#include "blit.h"
#include "kernel_symbol.h"
#include "memory.h"

#include <cstring>
#include <utility>

Kernel::Kernel(const Gpu &gpu, const hsa_kernel_dispatch_packet_t &packet, int64_t start)
    : gpu_(gpu), packet_(packet) {
  const char *arguments = gpu_view(reinterpret_cast<uint64_t>(packet.kernarg_address));
  // Loaded code is in VRAM. ROCr keeps its own kernels in system memory.
  if (auto code = find_buffer(packet.kernel_object); !code || !code->is_vram())
    run_blit_kernel(reinterpret_cast<const uint64_t *>(arguments));
  else if (arguments && *reinterpret_cast<const uint32_t *>(arguments) == WORK_MAGIC)
    memcpy(&work_, arguments, sizeof work_);
  int64_t duration = work_.microseconds * 1000L;
  if (work_.faults || work_.eviction_us)
    second_half_ = duration / 2;
  run_for(start, duration - second_half_);
}

void Kernel::run_for(int64_t from, int64_t duration) {
  due_without_evictions_ = from + duration - total_eviction_time();
}

int64_t Kernel::due() const {
  return fault_ ? fault_->due() : due_without_evictions_ + total_eviction_time();
}

bool Kernel::run() {
  if (boot_ns() < due() || (fault_ && !fault_->advance()))
    return false;
  if (!fault_ && !work_.faults && !work_.eviction_us)
    return true;
  fault_.reset();
  stall_or_resume();
  return false;
}

void Kernel::stall_or_resume() {
  if (work_.faults > 0) {
    fault_.emplace(gpu_, work_.address);
    work_.faults--;
    work_.address += PageFault::block_bytes;
    return;
  }
  run_for(boot_ns(), second_half_);
  if (work_.eviction_us > 0)
    evict_queues(std::exchange(work_.eviction_us, 0) * 1000L);
}

void Kernel::describe(Record &record) const {
  std::string symbol = kernel_symbol(packet_.kernel_object);
  record.add("symbol", symbol).add("name", demangled(symbol));
  record.add("kernel_object", packet_.kernel_object);
  record.add("grid", packet_.grid_size_x, packet_.grid_size_y, packet_.grid_size_z);
  record.add("workgroup", packet_.workgroup_size_x, packet_.workgroup_size_y,
             packet_.workgroup_size_z);
  record.add("scratch", packet_.private_segment_size).add("lds", packet_.group_segment_size);
}
