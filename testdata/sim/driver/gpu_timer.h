// A GPU's %globaltimer. Each GPU has an epoch and a crystal of its own, and counts in steps.
#pragma once

#include "../common/process.h"

inline uint64_t gpu_timer(int device, int64_t at_unix_ns) {
  constexpr int64_t day_ns = 86'400'000'000'000, step_ns = 32;
  static const int64_t origin = unix_ns();
  int64_t parts_per_million = device % 2 ? -19 - device : 20 + device;
  int64_t elapsed = at_unix_ns - origin;
  int64_t timer = (3 + 2 * device) * day_ns + elapsed + elapsed * parts_per_million / 1'000'000;
  return timer / step_ns * step_ns;
}
