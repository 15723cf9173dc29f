// The job's work on the GPU, and what the real HIP and ROCr know of it.
#pragma once

#include "../lib/records.h"

// Runs three kernels and a copy each way. Returns the records that HIP makes of them for a
// profiler.
size_t run_work(const Activity **records);

// Returns the address of a loaded kernel's first instruction.
uint64_t entry_of(const char *descriptor);
