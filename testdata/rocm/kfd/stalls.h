// What holds kernels up. Each stall is reported on the SMI stream and in the truth log. Only the
// engine's thread uses these.
#pragma once

#include "gpus.h"

// A fault of the GPU's, which the driver serves by migrating a block from system memory.
class PageFault {
public:
  static constexpr uint64_t block_bytes = 2 << 20;

  PageFault(const Gpu &, uint64_t address);

  // Takes the next step, which must be due, and reports whether that was the last.
  bool advance();

  int64_t due() const { return due_; }

private:
  enum class Stage { reported, migrating, migrated };

  const Gpu &gpu_;
  uint64_t address_;
  Stage stage_ = Stage::reported;
  int64_t start_, migration_start_ = 0, due_;
};

// Takes all the process's queues off all GPUs.
void evict_queues(int64_t duration);

// Restores the queues if that is due. Returns when it will be, or 0 if they may run.
int64_t queues_evicted_until();

// The time that past evictions have taken, by which a running kernel's end moves.
int64_t total_eviction_time();
