// Logged calls into NVIDIA's libnvToolsExt.
#pragma once

#include <cstdint>

// A pushed range that lasts as long as this object.
class Range {
public:
  explicit Range(const char *name);
  ~Range();
  Range(const Range &) = delete;
};

uint64_t start_range(const char *name);
void end_range(uint64_t id);
void mark(const char *name);
