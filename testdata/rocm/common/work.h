// No GPU instruction runs. A kernel whose first argument is a Work does what that says instead, and
// any other takes no time.
#pragma once

#include <stdint.h>

enum { WORK_MAGIC = 0x4b524f57 };

typedef struct Work {
  uint32_t magic;
  uint32_t microseconds; // of running, without stalls
  uint32_t faults;       // page faults half way through, each of which migrates a block
  uint32_t eviction_us;  // how long all the process's queues are evicted after those
  uint64_t address;      // of the first block
} Work;

static inline Work work_of(uint32_t microseconds) {
  Work work = {WORK_MAGIC, microseconds, 0, 0, 0};
  return work;
}
