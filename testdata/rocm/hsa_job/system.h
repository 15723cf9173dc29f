// The agents, with their memory and their kernels.
#pragma once

#include "../common/work.h"
#include "../common/workload.h"

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <vector>

struct LoadedKernel {
  std::string symbol;
  uint64_t object;
};

struct Agent {
  hsa_agent_t handle;
  hsa_amd_memory_pool_t pool;
  std::vector<LoadedKernel> kernels;
};

struct System {
  Agent cpu;
  std::vector<Agent> gpus;
  hsa_region_t region; // of the CPU's memory
};

const System &hsa_system();

// Returns the arguments that make a kernel run for so long, in memory that every GPU can read.
void *arguments_for(uint32_t microseconds);

hsa_signal_t create_signal(hsa_signal_value_t value);
void wait_for_zero(hsa_signal_t);
