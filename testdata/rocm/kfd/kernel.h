// A kernel that is running.
#pragma once

#include "../common/truth_log.h"
#include "../common/work.h"

#include <hsa/hsa.h>

class Kernel {
public:
  Kernel(const hsa_kernel_dispatch_packet_t &, int64_t start);

  // Reports whether the kernel has ended.
  bool run();

  int64_t due() const { return due_; }

  void describe(Record &) const;

private:
  hsa_kernel_dispatch_packet_t packet_;
  Work work_{};
  int64_t due_;
};
