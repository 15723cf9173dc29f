// The network steps that NCCL's proxy thread expects of one kernel.
#pragma once

#include "nccl_peers.h"

struct ProxyOp {
  char *connection; // an ncclConnInfo
  bool sends;
  uint64_t steps, steps_per_slice, steps_per_chunk;
};

// Must be called during the launch, while NCCL still holds the kernel's plan.
std::vector<ProxyOp> find_proxy_ops(const Communicator &comm, const NcclArguments &arguments);
