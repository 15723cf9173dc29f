#pragma once

#include "stream.h"

#include <string>
#include <vector_types.h>

// A CUkernel is one of these too, since the launch calls take either handle.
struct CUfunc_st {
  std::string name;
};

struct KernelLaunch {
  CUfunction function;
  dim3 grid, block;
  void **parameters;
  void **extra;
};

// Reads the launch's arguments at once; they need not outlive the call.
void stall_next_kernel(void (*stall)());

Submission kernel_run(const KernelLaunch &launch);
