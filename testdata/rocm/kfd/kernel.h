// A kernel that is running: the first half of its time, its page faults, its eviction, and the
// rest.
#pragma once

#include "../common/work.h"
#include "stalls.h"

#include <hsa/hsa.h>
#include <optional>

class Kernel {
public:
  Kernel(const Gpu &, const hsa_kernel_dispatch_packet_t &, int64_t start);

  // Does what is due, and reports whether the kernel has ended.
  bool run();

  int64_t due() const;
  void describe(Record &) const;

private:
  void run_for(int64_t from, int64_t duration);
  void stall_or_resume();

  const Gpu &gpu_;
  hsa_kernel_dispatch_packet_t packet_;
  Work work_{}; // with the faults and the eviction that are still to come
  std::optional<PageFault> fault_;
  int64_t due_without_evictions_, second_half_ = 0;
};
