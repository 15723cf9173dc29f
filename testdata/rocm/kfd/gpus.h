// The GPUs, which the Go side describes in KFD_GPUS as "ID:TICKS_AT_BOOT,...".
#pragma once

#include "../common/truth_log.h"

#include <vector>

struct Gpu {
  static constexpr int64_t ns_per_tick = 10;

  int index;
  uint32_t id;
  uint64_t ticks_at_boot;

  uint64_t ticks(int64_t boot_time) const { return ticks_at_boot + boot_time / ns_per_tick; }
};

// State is never destroyed, since ROCr goes on calling the driver from its own exit handlers.
template <class State> State &immortal() {
  static State &state = *new State;
  return state;
}

inline const std::vector<Gpu> &gpus() {
  static const std::vector<Gpu> &all = *[] {
    auto *parsed = new std::vector<Gpu>;
    std::string setting = text_setting("KFD_GPUS");
    Gpu gpu{};
    int length;
    for (const char *rest = setting.c_str();
         sscanf(rest, "%u:%lu%n", &gpu.id, &gpu.ticks_at_boot, &length) == 2; gpu.index++) {
      parsed->push_back(gpu);
      rest += length + (rest[length] == ',');
    }
    return parsed;
  }();
  return all;
}

inline const Gpu *find_gpu(uint32_t id) {
  for (const Gpu &gpu : gpus())
    if (gpu.id == id)
      return &gpu;
  return nullptr;
}
