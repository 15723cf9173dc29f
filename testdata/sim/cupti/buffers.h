// The client's activity buffers. Each thread fills one of its own.
#pragma once

#include "library.h"

#include <cstddef>

// A record as it is at the launch, with no times.
struct Record {
  const void *bytes;
  size_t size;
  size_t times_offset; // of its start, which its end follows
};

// Gives the record its place, and returns the ticket for work_finished, or null if it was dropped.
void *reserve(const Record &record);
