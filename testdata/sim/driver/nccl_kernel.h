#pragma once

#include "../common/truth_log.h"
#include "kernel.h"

bool is_nccl_kernel(const std::string &name);

// Returns the kernel's body, for device_work.
std::function<void(Fields &)> nccl_kernel(const KernelLaunch &launch);
